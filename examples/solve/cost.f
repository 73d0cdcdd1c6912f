C     Conduction through N cells: solve A(C) U = 1, and sum U**2.
      SUBROUTINE COST(N,C,J)
      INTEGER N, I, K, INFO, IPIV(N)
      DOUBLE PRECISION C(N), J, A(N,N), U(N)
      DO I = 1, N
         DO K = 1, N
            A(K,I) = 0
         END DO
         A(I,I) = 3*C(I)
         IF (I .GT. 1) A(I-1,I) = -C(I)
         IF (I .LT. N) A(I+1,I) = -C(I)/2
         U(I) = 1
      END DO
      CALL DGESV(N,1,A,N,IPIV,U,N,INFO)
      J = 0
      DO I = 1, N
         J = J + U(I)**2
      END DO
      END
