C     A time loop around regions, and a loop that converges.
C     N=3 M=2
C     THREADS=3
      SUBROUTINE STEPS(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (L=17)
      DIMENSION X(N),Y(M),U(L),V(L)
      COMMON /RATE/ R
      R = X(1)/4
      DO 10 I = 1, L
   10    U(I) = X(1+MOD(I,N))*(1 + 1D-2*I)
      DO 30 IT = 1, 6
         BIG = 0
C$OMP PARALLEL
C$OMP DO REDUCTION(MAX:BIG) SCHEDULE(DYNAMIC,2)
         DO 20 I = 2, L-1
            V(I) = SIN(U(I-1))*U(I+1)*R
   20       BIG = MAX(BIG,V(I))
C$OMP DO
         DO 25 I = 2, L-1
   25       U(I) = U(I)/2 + V(I)*BIG
C$OMP CRITICAL
         PRINT *, 'STEP', IT
C$OMP END CRITICAL
C$OMP END PARALLEL
   30 CONTINUE
      Y(1) = U(2)*U(L/2)
      S = 0
      DO 50 IT = 1, 200
         OLD = S
         S = 0
C$OMP PARALLEL DO REDUCTION(+:S)
         DO 40 I = 1, L
   40       S = S + COS(U(I) + OLD/4)/L
         IF (ABS(S - OLD).LT.EPSILON(S)*8) GO TO 60
   50 CONTINUE
   60 Y(2) = S
      END
