C     Worksharing loops: every schedule and clause, and each way in
C     which threads can read the same elements.
C     N=5 M=9
C     THREADS=3
      SUBROUTINE LOOPS(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (L=61)
      DIMENSION X(N),Y(M),U(L),V(L)
      DO 10 I = 1, L
   10    U(I) = X(1+MOD(I,N))*(1 + 1D-2*I)
      CALL SCHED(L,U,V,Y(1))
      CALL NESTS(L/7,U,Y(2))
      CALL CLAUSE(L,U,X,Y(3))
      CALL REDUCE(L,U,Y(4))
      CALL GATHER(L,U,V,Y(5))
      CALL COLUMN(L/7,U,X(2),Y(6))
      CALL BYHAND(L,U,V,Y(7))
      CALL PARTS(L,U,V,Y(8))
      DO 20 IT = 1, 4
   20    CALL SMOOTH(L,U,V)
      Y(9) = U(2)*U(L/2) + U(L-1)
      END

      SUBROUTINE SCHED(L,U,V,S)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(L),V(L)
      S = 0
C$OMP PARALLEL
C$OMP DO SCHEDULE(STATIC)
      DO 10 I = 1, L
   10    V(I) = SIN(U(I))
C$OMP END DO NOWAIT
C$OMP DO SCHEDULE(STATIC)
      DO 20 I = 1, L
   20    V(I) = V(I)*U(I)
C$OMP DO SCHEDULE(STATIC,2) REDUCTION(+:S)
      DO 30 I = 2, L-1
   30    S = S + V(I-1)*V(I+1)/L
C$OMP END DO NOWAIT
C$OMP DO SCHEDULE(DYNAMIC) REDUCTION(+:S)
      DO 40 I = L, 3, -2
   40    S = S + V(I)*V(I-2)/L
C$OMP END DO NOWAIT
C$OMP DO SCHEDULE(GUIDED,3) REDUCTION(-:S)
      DO 50 I = 1, L
   50    S = S - U(I)*U(L+1-I)/L
C$OMP DO SCHEDULE(RUNTIME)
      DO 60 I = 1, L, L/20
   60    V(I) = V(I)**2
C$OMP DO SCHEDULE(AUTO) REDUCTION(+:S)
      DO 70 I = 1, L
   70    S = S + V(I)/I
C$OMP DO SCHEDULE(DYNAMIC,5)
      DO 80 I = 1, 0
   80    V(I) = 0
C$OMP END PARALLEL
      END

      SUBROUTINE NESTS(K,A,S)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION A(K,7),B(8,7),C(2,3,4)
      S = 0
C$OMP PARALLEL DO COLLAPSE(2) LASTPRIVATE(I,J)
      DO 10 J = 1, 7
      DO 10 I = 1, K
   10    B(I,J) = A(I,J)**2
      S = I + 10*J
C$OMP PARALLEL DO COLLAPSE(2) SCHEDULE(DYNAMIC,3) REDUCTION(+:S)
      DO J = 6, 2, -1
         DO I = 2, K-1
            S = S + B(I-1,J)*B(I,J+1)*B(I+1,J-1)/20
         END DO
      END DO
C$OMP PARALLEL DO COLLAPSE(3)
      DO 20 I3 = 1, 4
      DO 20 I2 = 1, 3
      DO 20 I1 = 1, 2
   20    C(I1,I2,I3) = A(I1,I3)*A(I2,I3)
      S = S + C(1,1,1)*C(2,3,4) + C(2,2,2)*C(1,3,3)
      END

      SUBROUTINE CLAUSE(L,U,X,S)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(L),X(2),W(2),Z(2)
      COMMON /PAIR/ P,Q
      T = X(1)
      F = X(2)**2
      W(1) = F*T
      P = T
      Q = F
C$OMP PARALLEL DO PRIVATE(T) FIRSTPRIVATE(F,W,/PAIR/) LASTPRIVATE(Z,F)
C$OMP&   IF(L.GT.3) NUM_THREADS(2) DEFAULT(NONE) SHARED(L,U)
      DO 10 I = 1, L
         T = U(I)*W(1)
         W(2) = T*P + Q
         Z(1) = W(2)*T
         Z(2) = T
         IF (I.EQ.L) F = F*T
   10 CONTINUE
      S = T*Z(1) + Z(2)*F
C$OMP PARALLEL DEFAULT(PRIVATE) SHARED(L,U) REDUCTION(+:S) IF(L.LT.3)
      T = U(L)
      S = S + T*T
C$OMP END PARALLEL
C$OMP PARALLEL DO DEFAULT(FIRSTPRIVATE) REDUCTION(+:S)
      DO 20 I = 1, L
   20    S = S + T*U(I)/L
      END

      SUBROUTINE REDUCE(L,U,S)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(L),H(3)
      LOGICAL ALL
      COMPLEX*16 Z
      DO 10 I = 1, 3
   10    H(I) = U(I)
      K = 0
      ALL = .TRUE.
      Z = 0
C$OMP PARALLEL DO SIMD REDUCTION(+:H,Z) REDUCTION(MAX:K)
C$OMP&   REDUCTION(.AND.:ALL)
      DO 20 I = 1, L
         H(1+MOD(I,3)) = H(1+MOD(I,3)) + U(I)**2/L
         Z = Z + DCMPLX(U(I),U(1))**2/L
         K = MAX(K,I)
   20    ALL = ALL .AND. U(I).GT.0
      S = H(1)*H(2) + H(3)*K/L + ABS(Z)
      IF (ALL) S = 2*S
      END

      SUBROUTINE GATHER(L,U,V,S)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(L),V(*),NEXT(100)
      DO 10 I = 1, L
   10    NEXT(I) = 1 + MOD(I*I,L)
      S = 0
C$OMP PARALLEL
C$OMP DO
      DO 20 I = 1, L
   20    V(I) = U(NEXT(I))*U(1)
C$OMP DO REDUCTION(+:S)
      DO 30 I = 1, L
   30    S = S + V(NEXT(I))**2/L
C$OMP DO
      DO 40 I = 2, L-1, 2
   40    V(I) = V(I)*V(I-1) + V(I+1)
C$OMP DO
      DO 50 I = 1, L
C$OMP ATOMIC
         V(NEXT(I)) = V(NEXT(I)) + U(I)*U(NEXT(I))
   50 CONTINUE
C$OMP END PARALLEL
      S = S + V(2)*V(5) + V(10)
      END

      SUBROUTINE COLUMN(K,A,C,S)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION A(K,7),B(8,7),WORK(K)
      COMMON /RATES/ R,TABLE(3),G(8,7)
      R = C*C
      DO 10 I = 1, 3
   10    TABLE(I) = C*I
      DO 20 J = 1, 7
      DO 20 I = 1, 8
   20    G(I,J) = A(I,J)*C
C$OMP PARALLEL DO PRIVATE(WORK) SCHEDULE(DYNAMIC)
      DO 30 J = 1, 7
   30    CALL PHYSIC(K,J,A(1,J),C,WORK,B(1,J))
      S = B(1,1)*B(8,7) + B(4,3)*B(5,5)
      END
      SUBROUTINE PHYSIC(K,J,A,C,WORK,B)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION A(K),WORK(K),B(K)
      COMMON /RATES/ R,TABLE(3),G(8,7)
      IF (K.LT.0) PRINT *, 'NO LEVELS'
      DO 10 I = 1, K
   10    WORK(I) = A(I)*R + TABLE(1+MOD(I,3))*G(I,J)
      DO 20 I = 1, K
   20    B(I) = SIN(WORK(K+1-I))*C
      END

      SUBROUTINE BYHAND(L,U,V,S)
      USE OMP_LIB
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(L),V(L),W(100),PART(0:63)
C$OMP PARALLEL PRIVATE(ME,NT,LO,HI)
      ME = OMP_GET_THREAD_NUM()
      NT = OMP_GET_NUM_THREADS()
      LO = ME*L/NT + 1
      HI = (ME + 1)*L/NT
      DO 10 I = LO, INT(HI)
   10    V(I) = U(I)*U(1)
      DO 40 IT = 1, 2
C$OMP BARRIER
         DO 20 I = MAX(LO,2), MIN(INT(HI),L-1)
   20       W(I) = SIN(V(I-1))*V(I+1)
C$OMP BARRIER
         DO 30 I = 2 + ME, L-1, NT
   30       V(I) = V(I) + W(I)*W(2)/4
   40 CONTINUE
C$OMP BARRIER
      PART(ME) = 0
      DO 50 I = LO, INT(HI)
   50    PART(ME) = PART(ME) + V(I)*V(L+1-I)/L
C$OMP BARRIER
      IF (ME.EQ.0) THEN
         S = 0
         DO 60 I = 0, NT-1
   60       S = S + PART(I)
      END IF
C$OMP END PARALLEL
      END

      SUBROUTINE PARTS(L,U,V,S)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(L),V(L)
C$OMP PARALLEL SECTIONS LASTPRIVATE(T) PRIVATE(R)
      R = U(1)*U(2)
      A = R*R
C$OMP SECTION
      DO 10 I = 1, L
   10    V(I) = U(I)*U(2)
C$OMP SECTION
      T = U(2)*U(3)
      B = T*T
C$OMP END PARALLEL SECTIONS
C$OMP PARALLEL PRIVATE(R)
C$OMP SINGLE
      R = A*B
      A = A*R
C$OMP END SINGLE COPYPRIVATE(R)
C$OMP MASTER
      B = B*A
C$OMP END MASTER
C$OMP BARRIER
C$OMP WORKSHARE
      T = T*B
C$OMP END WORKSHARE
C$OMP DO
      DO 20 I = 1, L
   20    V(I) = V(I)*R + T
C$OMP END PARALLEL
      S = SIN(V(1)/100) + SIN(V(L)/100)
      END

      SUBROUTINE SMOOTH(L,U,V)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(L),V(L)
C$OMP PARALLEL DO
      DO 10 I = 2, L-1
   10    V(I) = SIN(U(I-1))*U(I+1)
C$OMP PARALLEL DO SCHEDULE(GUIDED)
      DO 20 I = 2, L-1
   20    U(I) = U(I)/2 + V(I)*V(I)/4
      END
