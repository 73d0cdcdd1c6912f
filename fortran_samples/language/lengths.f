C     Lengths and sizes that take working out, and DATA lists that are
C     shared by variables that change and ones that do not.
C     N=3 M=2
      SUBROUTINE LENGTHS(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION X(N),Y(M)
      CHARACTER*(*) TITLE
      PARAMETER (TITLE='ab'//'cd ', H=0.1D0, NH=0.3D0/H, NR=NINT(0.3/H))
      CHARACTER*(LEN_TRIM(TITLE)+INDEX(TITLE,'c')) LAW
      COMMON /GRID/ W(NH), V(NR), U(IAND(6,3)), LAW
      COMMON /WIDTH/ KW
      LAW='Cubic'
      W(1)=X(1)
      V(1)=X(2)
      U(1)=X(3)
      CALL NEXT(Y(1))
      Y(2)=X(2)
      DO 10 K=1,3
         KW=K+1
         CALL SPELL(LAW,K+1,X(K),Y(2))
         IF ('0123'(K:K).EQ.'1') Y(2)=SIN(Y(2))
   10 CONTINUE
      END
      SUBROUTINE NEXT(Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      COMMON /GRID/ G(7)
      DIMENSION A(3),B(3),C(3,3)
      DATA (A(I),B(I),I=1,3),S/3*2D0,4*3D0/
      DATA ((C(I,J),I=1,J),J=1,3),T/2*1D0,2*2D0,3*4D0/
      S=G(1)*G(3)
      T=S*G(6)
      B(1)=T
      Y=B(1)*A(2)*B(2)+A(3)*B(3)*C(2,2)*S+C(2,3)*T
      END
      SUBROUTINE SPELL(NAME,N,A,B)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      COMMON /WIDTH/ KW
      CHARACTER*(N) NAME
      CHARACTER UPPER*(LEN(NAME)+1), PAIR(2)*(2*KW)
      UPPER=NAME
      PAIR(2)=NAME//NAME
      KW=0
      DO 10 I=1,LEN(UPPER)
         IF (UPPER(I:I).GE.'a') B=B*A
         IF (PAIR(2)(I+1:I+1).EQ.'C') B=COS(B)
         UPPER(I:I)='z'
   10 CONTINUE
      DO 20 I=1,LEN(PAIR(1))
   20 B=SIN(B)+A/LEN(NAME)
      END
