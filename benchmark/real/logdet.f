C     The logarithm of a determinant: a head for LAPACK's DGETF2.
C     Append the BLAS that it calls, dlamch.f and xerbla.f.
C     N=22500 M=1
      SUBROUTINE LOGDET(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (L=150)
      DIMENSION X(L,L),Y(M),A(L,L),IPIV(L)
      DO 20 J = 1, L
         DO 10 I = 1, L
   10    A(I,J) = X(I,J) - 1
   20 A(J,J) = A(J,J) + 8
      CALL DGETF2(L,L,A,L,IPIV,INFO)
      Y(1) = 0
      DO 30 J = 1, L
   30 Y(1) = Y(1) + LOG(ABS(A(J,J)))
      END
