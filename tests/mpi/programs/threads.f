C     The first thread of a team communicates while the others work.
C     N=3 M=1
C     RANKS=2
      SUBROUTINE THREADS(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      INCLUDE 'mpif.h'
      INTEGER OMP_GET_THREAD_NUM
      PARAMETER (L=10)
      DIMENSION X(N),Y(M),U(0:L+1),V(L),IR(2)
      CALL MPI_COMM_RANK(MPI_COMM_WORLD,ME,IERR)
      DO I = 1, L+1
         U(I) = X(1+MOD(I,N))
      ENDDO
C$OMP PARALLEL PRIVATE(IT,ID) NUM_THREADS(3)
      ID = OMP_GET_THREAD_NUM()
      DO IT = 1, 3
         CALL POST(L,U,1-ME,IR)
C$OMP DO SCHEDULE(DYNAMIC)
         DO I = 2, L
            V(I) = U(I) + 0.1D0*U(I)*(U(I-1) - 2*U(I) + U(I+1))
         ENDDO
C$OMP END DO NOWAIT
         CALL FINISH(IR)
         IF (ID.EQ.0) THEN
            V(1) = U(1)*U(0)
            CALL MPI_ALLREDUCE(V(1),T,1,MPI_DOUBLE_PRECISION,MPI_SUM,
     &           MPI_COMM_WORLD,IERR)
         ENDIF
C$OMP BARRIER
C$OMP DO
         DO I = 1, L
            U(I) = 1.5D0*V(I)/SQRT(T)
         ENDDO
      ENDDO
C$OMP END PARALLEL
      Y(1) = U(1)*U(L)
      END
      SUBROUTINE POST(L,U,IO,IR)
      INCLUDE 'mpif.h'
      DOUBLE PRECISION U(0:L+1)
      INTEGER IR(2)
C$OMP MASTER
      CALL MPI_IRECV(U(0),1,MPI_DOUBLE_PRECISION,IO,1,
     &     MPI_COMM_WORLD,IR(1),IERR)
      CALL MPI_ISEND(U(L),1,MPI_DOUBLE_PRECISION,IO,1,
     &     MPI_COMM_WORLD,IR(2),IERR)
C$OMP END MASTER
      END
      SUBROUTINE FINISH(IR)
      INCLUDE 'mpif.h'
      INTEGER IR(2)
C$OMP MASTER
      CALL MPI_WAITALL(2,IR,MPI_STATUSES_IGNORE,IERR)
C$OMP END MASTER
C$OMP BARRIER
      END
