      SUBROUTINE COST(N,X,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION X(N)
      COMMON /DESIGN/ ALFA
      Y = ALFA
      DO 10 I = 1, N
         Y = SIN(Y + X(I))
   10 CONTINUE
      END
      FUNCTION AREA(R,H)
      AREA = R*R*H
      END
      SUBROUTINE SHARED(X,Y)
      Y = X
      CALL SQUARE(Y,Y)
      END
      SUBROUTINE SQUARE(A,B)
      B = A
      B = B*A
      END
      SUBROUTINE BROKEN(X,Y)
      CALL ABSENT(X,Y)
      END
