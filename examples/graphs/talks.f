C     Elliott's three examples, and Brunel, Mazza and Pagani's.
      FUNCTION SQR(A)
      SQR = A*A
      END

      SUBROUTINE MAGSQR(A,B,Y)
      Y = SQR(A) + SQR(B)
      END

      SUBROUTINE COSSINPROD(X,Y,C,S)
      Z = X*Y
      C = COS(Z)
      S = SIN(Z)
      END

      SUBROUTINE SINSQR(X1,X2,Y)
      Y = SIN((X1-X2)*(X1-X2))
      END
