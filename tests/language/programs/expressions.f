      DOUBLE PRECISION D, E, WIDE
      COMPLEX Z
      LOGICAL P, Q
      CHARACTER*2 PAIR, C*1
      DIMENSION A(3)
      HALF(I) = I/2
      ITRUNC(X) = X*1.5
      WIDE(X, D) = X*D + HALF(K)
      TWICE(X) = X + X
      SAME(X) = X
      PAIR(C) = C // '!?'
      NOISY(I) = NEXT(I) + I
      NONE() = K + 1
      DATA A /1.5, 2.5, 3.5/
      X = 0.3
      Y = -1.7
      D = 0.1D0
      E = 2.7D0
      K = 7
      Z = (1.5, -0.5)
      P = X .GT. 0 .XOR. Y < 0
      Q = .NOT. P .AND. K .EQ. 7 .OR. 1.EQ.K .EQV. X /= Y
      PRINT *, P, Q, -X**2, 2**3**2, X*-Y*3, X**-2*Y, X - -Y, K/2*2.0
      PRINT *, X - (Y - D), K/(-2), -K/2, +X, Z*D, Z**K, A(2.7), 1.E1
      PRINT *, HALF(K), ITRUNC(X + 3), WIDE(X, E), PAIR('abc'), NONE()
      PRINT *, TWICE(TWICE(TWICE(TWICE(X + A(K - 5))))), WIDE(Y, D)
      K = NOISY(NEXT(K))
      CALL SPOIL(SAME(X))
      CALL SPOIL((X))
      CALL SPOIL(REAL(X))
      PRINT *, K, X
      PRINT *, IABS(-K), DABS(-D), CABS(Z), AIMAG(Z), CONJG(Z), CSQRT(Z)
      PRINT *, INT(Y), IFIX(Y), IDINT(E), FLOAT(K), SNGL(E), DBLE(X)
      PRINT *, REAL(Z), DFLOAT(K), CMPLX(D), CMPLX(X, K), DCMPLX(X, D)
      PRINT *, REAL(K, 8), INT(E, KIND=2), CMPLX(D, E, 8), COMPLEX(K, D)
      PRINT *, AINT(Y), DNINT(E), NINT(Y), IDNINT(E), FLOOR(Y)
      PRINT *, AMAX0(K, 2), MAX1(X, Y), AMIN0(K, 2), MIN1(X, Y)
      PRINT *, MAX(X, D), MIN(X, Y, A(1)), AMAX1(D, E), MOD(E, X)
      PRINT *, DPROD(X, Y), DIM(X, Y), IDIM(K, 2), SIGN(X, Y), MOD(K, 4)
      PRINT *, ALOG(X), DLOG10(E), ATAN2(X, Y), ATAN(X, Y), DERF(D)
      PRINT *, EPSILON(D), HUGE(K), TINY(A), DIGITS(X), MERGE(X, Y, P)
      PRINT *, IAND(K, Z'F'), OR(K, 8), XOR(P, Q), ISHFT(K, 2), NOT(K)
      PRINT *, RSHIFT(-K, 2), RSHIFT(K, 2), SHIFTR(-K, 2), LSHIFT(K, 1)
      PRINT *, ICHAR('A'), CHAR(66), INDEX('abab', 'b', BACK=.TRUE.)
      PRINT *, LEN_TRIM('a  '), LGE('a', 'b'), TRIM('a ') // 'b'
      CALL SRAND(1)
      X = RAND() + RAND(0)
      CALL MVBITS(K, 0, 2, K, 8)
      PRINT *, X, K
      END
      FUNCTION NEXT(I)
      DATA CALLS /0/
      CALLS = CALLS + 1
      NEXT = I + CALLS
      END
      SUBROUTINE SPOIL(X)
      X = 99
      END
