C     Waits and starts in routines that cannot see the buffers, and
C     requests that are pending from one step to the next.
C     N=3 M=3
C     RANKS=3
C     FLAGS=--checkpoint hidden:20=2 --checkpoint hidden:30=2
      SUBROUTINE HIDDEN(N,X,M,Y)
      USE MPI, ONLY: KW => MPI_COMM_WORLD, MPI_DOUBLE_PRECISION,
     &     MPI_STATUS_SIZE
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION X(N),Y(M),U(0:4),A(2),B(2)
      COMMON /BOOKS/ NEXT,LAST,NREQ,IREQ(4),IST(MPI_STATUS_SIZE,4),KP(4)
      COMMON /HALOS/ G(2),H(2)
      CALL MPI_COMM_RANK(KW,ME,IERR)
      CALL MPI_COMM_SIZE(KW,NP,IERR)
      NEXT = MOD(ME+1,NP)
      LAST = MOD(ME+NP-1,NP)
      NREQ = 0
      DO I = 1, 3
         U(I) = X(I)
      END DO
      A(1) = X(1)**2
      A(2) = X(2)*X(3)
      CALL SHIFT(U(3),U(0),1)
      CALL SHIFT(A,B,2)
      DO 20 IT = 1, 5
         CALL FINISH
         U(1) = U(1) + 0.3D0*SIN(U(0)*B(1))
         U(3) = U(3)*COS(B(2)) + U(1)
         A(1) = U(1)*U(2)
         CALL SHIFT(U(3),U(0),1)
         CALL SHIFT(A,B,2)
         U(2) = U(2) + 0.1D0*U(1)**2
   20 CONTINUE
      CALL FINISH
      Y(1) = U(0)*B(1)
C     Persistent requests, on local scalars and on COMMON.
      KD = MPI_DOUBLE_PRECISION
      CALL MPI_SEND_INIT(S,1,KD,LAST,203,KW,KP(1),IERR)
      CALL MPI_RECV_INIT(R,1,KD,NEXT,203,KW,KP(2),IERR)
      CALL MPI_SSEND_INIT(G,2,KD,NEXT,204,KW,KP(3),IERR)
      CALL MPI_RECV_INIT(H,2,KD,LAST,204,KW,KP(4),IERR)
      T = X(3)
      DO 30 IT = 1, 5
         S = T*U(2)
         CALL FILL(T)
         CALL SWAP
         CALL MIX(T,R)
   30 CONTINUE
      DO I = 1, 4
         CALL MPI_REQUEST_FREE(KP(I),IERR)
      END DO
      Y(2) = T
      Y(3) = R
      END
      SUBROUTINE SHIFT(S,R,N)
      INCLUDE 'mpif.h'
      DOUBLE PRECISION S(*),R(*)
      COMMON /BOOKS/ NEXT,LAST,NREQ,IREQ(4),IST(MPI_STATUS_SIZE,4),KP(4)
      CALL MPI_IRECV(R,N,MPI_DOUBLE_PRECISION,LAST,200+N,
     &     MPI_COMM_WORLD,K,IERR)
      IREQ(NREQ+1) = K
      CALL MPI_ISEND(S,N,MPI_DOUBLE_PRECISION,NEXT,200+N,
     &     MPI_COMM_WORLD,IREQ(NREQ+2),IERR)
      NREQ = NREQ + 2
      END
      SUBROUTINE FINISH
      USE MPI
      COMMON /BOOKS/ NEXT,LAST,NREQ,IREQ(4),IST(MPI_STATUS_SIZE,4),KP(4)
      CALL MPI_WAITALL(NREQ,IREQ,IST,IERR)
      NREQ = 0
      END
      SUBROUTINE FILL(T)
      DOUBLE PRECISION T,G,H
      COMMON /HALOS/ G(2),H(2)
      G(1) = SIN(T)
      G(2) = T*T
      END
      SUBROUTINE SWAP
      USE MPI
      COMMON /BOOKS/ NEXT,LAST,NREQ,IREQ(4),IST(MPI_STATUS_SIZE,4),KP(4)
      CALL MPI_STARTALL(3,KP,IERR)
      CALL MPI_START(KP(4),IERR)
      CALL MPI_WAITALL(4,KP,MPI_STATUSES_IGNORE,IERR)
      END
      SUBROUTINE MIX(T,R)
      DOUBLE PRECISION T,R,G,H
      COMMON /HALOS/ G(2),H(2)
      T = COS(H(1)*R) + 0.2D0*H(2)
      END
