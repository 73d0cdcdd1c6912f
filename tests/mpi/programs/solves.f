C     A fixed point and a linear solver that both communicate. Only one
C     rank has a right-hand side.
C     N=3 M=2
C     RANKS=3
      SUBROUTINE SOLVES(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      INCLUDE 'mpif.h'
      DIMENSION X(N),Y(M),B(2),V(2)
      CALL MPI_COMM_RANK(MPI_COMM_WORLD,ME,IERR)
      U = 0
C$ODYSSEY FIXED-POINT
   10 CALL PASS(U,W)
      UNEW = 0.4D0*COS(W*X(1)) + 0.1D0*ME*X(2)
      CALL MPI_ALLREDUCE(ABS(UNEW-U),GAP,1,MPI_DOUBLE_PRECISION,
     &     MPI_MAX,MPI_COMM_WORLD,IERR)
      U = UNEW
      IF (GAP.GT.1D-14) GO TO 10
      Y(1) = U*X(3)
      DO I = 1, 2
         B(I) = 0
         V(I) = 0
         IF (ME.EQ.1) B(I) = X(I)*X(3)
      END DO
      CALL JACOBI(B,V)
      Y(2) = V(1)*V(2)
      END
      SUBROUTINE PASS(U,W)
      INCLUDE 'mpif.h'
      DOUBLE PRECISION U,W
      CALL MPI_COMM_RANK(MPI_COMM_WORLD,ME,IERR)
      CALL MPI_SENDRECV(U,1,MPI_DOUBLE_PRECISION,MOD(ME+1,3),400,W,1,
     &     MPI_DOUBLE_PRECISION,MOD(ME+2,3),400,MPI_COMM_WORLD,
     &     MPI_STATUS_IGNORE,IERR)
      END
      SUBROUTINE JACOBI(B,V)
C$ODYSSEY LINEAR-SOLVE B V
      INCLUDE 'mpif.h'
      DOUBLE PRECISION B(2),V(2),TOTAL
      DO IT = 1, 40
         CALL MPI_ALLREDUCE(V(1)+V(2),TOTAL,1,MPI_DOUBLE_PRECISION,
     &        MPI_SUM,MPI_COMM_WORLD,IERR)
         V(1) = B(1) - 0.05D0*TOTAL
         V(2) = B(2) - 0.05D0*TOTAL
      END DO
      END
