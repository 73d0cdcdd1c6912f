C     The BLAS read one column of a shared matrix, and write another.
C     N=3 M=2
      SUBROUTINE COLUMNS(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (L=9)
      DIMENSION X(N),Y(M),A(L,L),T(L)
      DO 20 J = 1, L
         T(J) = X(1)
         DO 10 I = 1, L
   10       A(I,J) = SIN(X(1+MOD(I+J,N)) + I*J)
   20    A(J,J) = A(J,J) + 5
      DO 40 K = 1, L-1
C$OMP PARALLEL DO
         DO 30 J = K+1, L
            CALL DAXPY(L-K,-A(K,J)/A(K,K),A(K+1,K),1,A(K+1,J),1)
   30    CONTINUE
   40 CONTINUE
      CALL SWEEP(L,A,L)
C$OMP PARALLEL DO
      DO 50 J = 1, L
C$OMP CRITICAL
         CALL DAXPY(L,X(2),A(1,J),1,T,1)
C$OMP END CRITICAL
   50 CONTINUE
      Y(1) = A(L,L)*A(2,5)
      Y(2) = T(1)*T(L)
      END
C     No copy can be made of a part of this one.
      SUBROUTINE SWEEP(L,A,LDA)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION A(LDA,*)
C$OMP PARALLEL PRIVATE(R)
      DO 20 K = 1, 3
C$OMP DO
         DO 10 J = K+1, L
            R = DDOT(L,A(1,K),1,A(1,J),1)/(9 + A(K,K)**2)
            CALL DAXPY(L,-R,A(1,K),1,A(1,J),1)
   10    CONTINUE
   20 CONTINUE
C$OMP END PARALLEL
      END
