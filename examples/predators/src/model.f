C     Prey U(1) and predators U(2), stepped by the midpoint rule. PATH
C     is their state at the end of each of N seasons.
      SUBROUTINE SIMUL(N,P,PATH)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION P(4),PATH(2,N),U(2)
      U(1) = 2
      U(2) = 1
      DO 20 K = 1, N
         DO 10 I = 1, 10
   10    CALL STEP(P,U,0.02D0)
         PATH(1,K) = U(1)
   20 PATH(2,K) = U(2)
      END

      SUBROUTINE STEP(P,U,DT)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION P(4),U(2),F(2),H(2)
      CALL RATES(P,U,F)
      DO 10 I = 1, 2
   10 H(I) = U(I) + DT/2*F(I)
      CALL RATES(P,H,F)
      DO 20 I = 1, 2
   20 U(I) = U(I) + DT*F(I)
      END

      SUBROUTINE RATES(P,U,F)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION P(4),U(2),F(2)
      F(1) = U(1)*(P(1) - P(2)*U(2))
      F(2) = U(2)*(P(3)*U(1) - P(4))
      END
