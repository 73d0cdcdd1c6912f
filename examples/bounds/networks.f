C     Networks with a softplus after each hidden layer.
C
C     Two hidden layers, and one output that has a softplus too.
      SUBROUTINE NET(N,X,N1,W1,B1,N2,W2,B2,W3,B3,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MAXW=1024)
      DIMENSION X(N),W1(N1,N),B1(N1),W2(N2,N1),B2(N2),W3(1,N2),B3(1)
      DIMENSION H1(MAXW),H2(MAXW),H3(1)
      CALL LAYER(N,X,N1,W1,B1,H1)
      CALL LAYER(N1,H1,N2,W2,B2,H2)
      CALL LAYER(N2,H2,1,W3,B3,H3)
      Y = H3(1)
      END

C     The M scores of an image of N pixels, seen through a haze ALPHA.
      SUBROUTINE HAZE(ALPHA,N,X,NH,W1,B1,NL,WH,BH,M,WO,BO,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MAXW=1024)
      DIMENSION X(N),W1(NH,N),B1(NH),WH(NH,NH,NL),BH(NH,NL)
      DIMENSION WO(M,NH),BO(M),Y(M),HAZY(MAXW)
      DO 10 I = 1, N
   10 HAZY(I) = (1-ALPHA)*X(I) + ALPHA
      CALL SCORES(N,HAZY,NH,W1,B1,NL,WH,BH,M,WO,BO,Y)
      END

C     A classifier with NL+1 hidden layers of NH neurons.
      SUBROUTINE SCORES(N,X,NH,W1,B1,NL,WH,BH,M,WO,BO,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MAXW=1024)
      DIMENSION X(N),W1(NH,N),B1(NH),WH(NH,NH,NL),BH(NH,NL)
      DIMENSION WO(M,NH),BO(M),Y(M),H(MAXW),OLD(MAXW)
      CALL LAYER(N,X,NH,W1,B1,H)
      DO 20 L = 1, NL
         DO 10 I = 1, NH
   10    OLD(I) = H(I)
         CALL LAYER(NH,OLD,NH,WH(1,1,L),BH(1,L),H)
   20 CONTINUE
      CALL AFFINE(NH,H,M,WO,BO,Y)
      END

      SUBROUTINE LAYER(N,X,M,W,B,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION X(N),W(M,N),B(M),Y(M)
      CALL AFFINE(N,X,M,W,B,Y)
      DO 10 J = 1, M
   10 Y(J) = LOG(1+EXP(Y(J)))
      END

      SUBROUTINE AFFINE(N,X,M,W,B,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION X(N),W(M,N),B(M),Y(M)
      DO 20 J = 1, M
         Z = B(J)
         DO 10 I = 1, N
   10    Z = Z + W(J,I)*X(I)
         Y(J) = Z
   20 CONTINUE
      END
