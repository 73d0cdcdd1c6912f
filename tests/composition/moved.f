      SUBROUTINE FOO(N,X,Y,Z,U,P)
      DOUBLE PRECISION X(N), Y(N), Z, U, P
C$AD II-LOOP
      DO I = 1, N
         Y(I) = X(I)**2*Z*P
      END DO
      Z = Z*Z*U
      U = U*U
      END

      DOUBLE PRECISION FUNCTION G(N,X,Y)
      DOUBLE PRECISION X(N), Y
C$AD NOCHECKPOINT
      Y = Y + X(1)*X(2)
      G = X(1)*Y
      END
