      FUNCTION DOT(N,X,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION X(*), Y(*)
      DOT = 0
      DO I = 1, N
         DOT = DOT + X(I)*Y(I)
      END DO
      END

      SUBROUTINE SMOOTH(WAY,N,U,WORK,H,ODD)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      CHARACTER*2 WAY
      LOGICAL ODD
      DIMENSION U(N), WORK(N)
      COMMON /GAS/ G, SUM, KOUNT
      DO I = 1, N
         WORK(I) = SIN(U(I)*G)
      END DO
      DO I = 1, N
         IF (WAY .EQ. 'UP') U(I) = U(I) + H*WORK(N+1-I)**KOUNT
         IF (WAY .EQ. 'DN') U(I) = U(I) - H*WORK(I)
      END DO
      SUM = SUM*H + U(1)
      ODD = MOD(KOUNT,2) .EQ. 1
      END

      SUBROUTINE CORNER(N,U)
      DOUBLE PRECISION U(N)
      U(1) = U(N)**2
      END

      SUBROUTINE SUMS(N,A,LDA,S)
      DOUBLE PRECISION A(LDA,*), S(*)
      DO J = 1, N
         S(J) = 0
         DO I = 1, N
            S(J) = S(J) + A(I,J)**2
         END DO
      END DO
      END

C     Tapes branches, a count of trips, and real and complex values.
      SUBROUTINE MARCH(N,U)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(N)
      DOUBLE COMPLEX Z
      Z = DCMPLX(U(1),U(2))
      K = 1
   10 K = 1 + MOD(K+INT(9*ABS(U(K))),N)
      IF (U(K).GT.U(1)) U(1) = SIN(U(1)*U(K))
      Z = Z*Z/(1+ABS(Z)) + U(K)/9
      U(N) = U(N) + 0.5D0 + COS(DIMAG(Z))**2
      IF (U(N).LT.9) GO TO 10
      END
