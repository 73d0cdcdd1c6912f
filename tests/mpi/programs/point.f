C     Every kind of send, wildcards, probes, and short messages.
C     N=3 M=4
C     RANKS=3
      SUBROUTINE POINT(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      INCLUDE 'mpif.h'
      PARAMETER (KD=MPI_DOUBLE_PRECISION, KW=MPI_COMM_WORLD)
      DIMENSION X(N),Y(M),A(3),B(3),C(3),ROOM(200)
      INTEGER ST(MPI_STATUS_SIZE)
      LOGICAL THERE
      CALL MPI_COMM_RANK(KW,ME,IERR)
      CALL MPI_COMM_SIZE(KW,NP,IERR)
      NEXT = MOD(ME+1,NP)
      LAST = MOD(ME+NP-1,NP)
      DO I = 1, 3
         A(I) = SIN(I*X(I))
         B(I) = X(I)**2
         C(I) = X(1)*X(I)
      END DO
C     A pipeline, in which the receive is written before the send.
      S = 1
      IF (ME.GT.0) CALL MPI_RECV(S,1,KD,LAST,1,KW,ST,IERR)
      IF (ME.LT.NP-1) CALL MPI_SSEND(S*X(1),1,KD,NEXT,1,KW,IERR)
      Y(1) = S**2
C     All send first. The length is learnt from a probe.
      CALL MPI_BUFFER_ATTACH(ROOM,1600,IERR)
      CALL MPI_BSEND(A,ME,KD,NEXT,20+ME,KW,IERR)
   10 CALL MPI_IPROBE(LAST,MPI_ANY_TAG,KW,THERE,ST,IERR)
      IF (.NOT.THERE) GO TO 10
      CALL MPI_GET_COUNT(ST,KD,LENGTH,IERR)
      CALL MPI_RECV(B,3,KD,MPI_ANY_SOURCE,ST(MPI_TAG),KW,
     &     MPI_STATUS_IGNORE,IERR)
      CALL MPI_BUFFER_DETACH(ROOM,NBYTES,IERR)
      Y(2) = B(1)*B(2)*B(3) + B(LENGTH+1)
C     Open ends, and one buffer for both ways.
      IF (ME.EQ.0) LAST = MPI_PROC_NULL
      IF (ME.EQ.NP-1) NEXT = MPI_PROC_NULL
      CALL MPI_SENDRECV_REPLACE(C,2,KD,NEXT,3,LAST,3,KW,ST,IERR)
      Y(3) = C(1)*C(2)*C(3)
C     Constants overwrite active data.
      D = 2 + ME
      CALL MPI_SENDRECV(D,1,KD,LAST,4,A(2),1,KD,NEXT,4,KW,ST,IERR)
      CALL MPI_SENDRECV(X(2),1,KD,0,5,E,1,KD,0,5,MPI_COMM_SELF,ST,IERR)
      Y(4) = A(1)*A(2)*E
      END
