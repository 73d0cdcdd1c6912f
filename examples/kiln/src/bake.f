C     The share of a binder that is LEFT after each of N hours in a
C     kiln, at the temperatures T. P scales its rate and its energy.
      SUBROUTINE BAKE(N,P,T,LEFT)
      DOUBLE PRECISION P(2),T(N),LEFT(N),C,RATE
      C = 1
      DO 10 I = 1, N
         C = C*EXP(-P(1)*RATE(P(2),T(I)))
   10 LEFT(I) = C
      END

C     The squared misfit to the shares that were weighed.
      SUBROUTINE MISFIT(N,P,T,OBS,LEFT,J)
      DOUBLE PRECISION P(2),T(N),OBS(N),LEFT(N),J
      CALL BAKE(N,P,T,LEFT)
      J = 0
      DO 10 I = 1, N
   10 J = J + (LEFT(I) - OBS(I))**2
      END
