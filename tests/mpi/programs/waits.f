C     Every WAIT and TEST, with messages that overtake one another.
C     N=3 M=9
C     RANKS=3
      SUBROUTINE WAITS(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      INCLUDE 'mpif.h'
      DIMENSION X(N),Y(M),S(3),R(3)
      INTEGER REQ(6),ST(MPI_STATUS_SIZE,6),IND(6)
      LOGICAL DONE
      KD = MPI_DOUBLE_PRECISION
      KW = MPI_COMM_WORLD
      CALL MPI_COMM_RANK(KW,ME,IERR)
      CALL MPI_COMM_SIZE(KW,NP,IERR)
      NEXT = MOD(ME+1,NP)
      LAST = MOD(ME+NP-1,NP)
      DO 90 KIND = 1, 8
         DO I = 1, 3
            S(I) = COS(KIND*X(I))*X(1)
         END DO
         CALL MPI_IRECV(R(1),1,KD,MPI_ANY_SOURCE,100+KIND,KW,REQ(1),
     &        IERR)
         CALL MPI_IRECV(R(2),1,KD,LAST,MPI_ANY_TAG,KW,REQ(2),IERR)
         CALL MPI_IRECV(R(3),1,KD,LAST,100+KIND,KW,REQ(3),IERR)
         CALL MPI_BARRIER(KW,IERR)
         CALL MPI_ISSEND(S(1),1,KD,NEXT,100+KIND,KW,REQ(4),IERR)
         CALL MPI_IRSEND(S(2),1,KD,NEXT,100+KIND,KW,REQ(5),IERR)
         CALL MPI_ISSEND(S(3),1,KD,NEXT,100+KIND,KW,REQ(6),IERR)
         LEFT = 6
   10    NOW = 0
         IF (KIND.EQ.1) THEN
            CALL MPI_WAIT(REQ(LEFT),ST,IERR)
            NOW = 1
         ELSE IF (KIND.EQ.2) THEN
            CALL MPI_TEST(REQ(LEFT),DONE,MPI_STATUS_IGNORE,IERR)
            IF (DONE) NOW = 1
         ELSE IF (KIND.EQ.3) THEN
            CALL MPI_WAITALL(6,REQ,ST,IERR)
            NOW = 6
            R(1) = R(1)*(1 + ST(MPI_SOURCE,1))
         ELSE IF (KIND.EQ.4) THEN
            CALL MPI_TESTALL(6,REQ,DONE,MPI_STATUSES_IGNORE,IERR)
            IF (DONE) NOW = 6
         ELSE IF (KIND.EQ.5) THEN
            CALL MPI_WAITANY(6,REQ,K,ST,IERR)
            NOW = 1
            IF (K.LE.3) R(K) = R(K)**2
         ELSE IF (KIND.EQ.6) THEN
            CALL MPI_TESTANY(6,REQ,K,DONE,ST,IERR)
            IF (DONE) NOW = 1
         ELSE IF (KIND.EQ.7) THEN
            CALL MPI_WAITSOME(6,REQ,NOW,IND,ST,IERR)
            DO I = 1, NOW
               IF (IND(I).LE.3) R(IND(I)) = SIN(R(IND(I)))
            END DO
         ELSE
            CALL MPI_TESTSOME(6,REQ,NOW,IND,MPI_STATUSES_IGNORE,IERR)
         END IF
         LEFT = LEFT - NOW
         IF (LEFT.GT.0) GO TO 10
         Y(KIND) = R(1) + 2*R(2)*R(2) + 3*R(3)*X(2)
   90 CONTINUE
C     Scalars, a blocking receive that overtakes, a freed send, and a
C     receive that is cancelled.
      T = X(1)*X(3)
      W = X(2)
      CALL MPI_IRECV(U,1,KD,LAST,110,KW,REQ(1),IERR)
      CALL MPI_IRECV(K,1,MPI_INTEGER,LAST,111,KW,REQ(2),IERR)
      CALL MPI_IRECV(W,1,KD,LAST,112,KW,REQ(3),IERR)
      CALL MPI_ISEND(T,1,KD,NEXT,110,KW,REQ(4),IERR)
      CALL MPI_REQUEST_FREE(REQ(4),IERR)
      CALL MPI_SENDRECV(X(2),1,KD,NEXT,110,V,1,KD,LAST,110,KW,ST,IERR)
      CALL MPI_SEND(ME+1,1,MPI_INTEGER,NEXT,111,KW,IERR)
      CALL MPI_CANCEL(REQ(3),IERR)
      CALL MPI_WAITALL(3,REQ,ST,IERR)
      Y(9) = U*V**2*X(K)*W
      CALL MPI_BARRIER(KW,IERR)
      END
