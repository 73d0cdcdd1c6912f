      SUBROUTINE TYPED(X,Y)
      DOUBLE PRECISION X,Y,A,B
      CHARACTER*120 L
      WRITE(L,*) X*X,2*X
      READ(L,*) A,B
      Y=A+3*B
      END
