C     One step DT of  u_t = D u_xx + R  on N cells of the unit interval,
C     with no flux through its ends. The diffusion is implicit, and is
C     solved by elimination. C is workspace.
      SUBROUTINE STEP(N,U,R,D,DT,C)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(N),R(N),C(N)
      A = D*DT*N**2
      C(1) = A/(1 + A)
      U(1) = (U(1) + DT*R(1))/(1 + A)
      DO 10 I = 2, N
         PIVOT = 1 + 2*A - A*C(I-1)
         IF (I.EQ.N) PIVOT = PIVOT - A
         C(I) = A/PIVOT
   10 U(I) = (U(I) + DT*R(I) + A*U(I-1))/PIVOT
      DO 20 I = N - 1, 1, -1
   20 U(I) = U(I) + C(I)*U(I+1)
      END
