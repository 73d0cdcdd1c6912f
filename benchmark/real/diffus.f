C     Implicit steps of nonlinear diffusion: a head for LAPACK's DGTSV.
C     Append dgtsv.f and xerbla.f.
C     N=2000 M=1
      SUBROUTINE DIFFUS(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (NMAX=20000)
      DIMENSION X(N),Y(M),DL(NMAX),D(NMAX),DU(NMAX),U(NMAX)
      DO 10 I = 1, N
   10 U(I) = X(I)
      DO 30 IT = 1, 200
         DO 20 I = 1, N
            DL(I) = -0.1D0*X(I)*(1+U(I)**2)
            DU(I) = DL(I)
   20    D(I) = 1
         DO 25 I = 1, N-1
            D(I) = D(I) - DL(I)
   25    D(I+1) = D(I+1) - DL(I)
         CALL DGTSV(N,1,DL,D,DU,U,N,INFO)
   30 CONTINUE
      Y(1) = 0
      DO 40 I = 1, N
   40 Y(1) = Y(1) + U(I)**2
      END
