      PROGRAM DECLS
      IMPLICIT REAL*8 (A-B, D), CHARACTER*3 (C), LOGICAL (L)
      IMPLICIT COMPLEX (Z), INTEGER(2) (H)
      INTEGER, PARAMETER :: WP = KIND(1.D0), SP = SELECTED_REAL_KIND(6)
      PARAMETER (N = 3, M = N**2 - 1, THIRD = 1.0/3, A3 = 1.0/3)
      PARAMETER KBARE = 2*N
      CHARACTER*(*) WORD
      PARAMETER (WORD = 'it''s' // "so", ZI = (0, 1), ZJ = (THIRD, N))
      CHARACTER(LEN=LEN(WORD) + 1) LONGER, SHORT*2, ROWS(2)*(N)
      CHARACTER*4, OLD
      REAL(WP) :: W = 0.1_WP, V(0:2) = 7
      REAL(KIND=SP), DIMENSION(2), SAVE :: S, T(3)
      REAL Y(2) /1.5, -2/, E /1E-3/
      REAL*8 X
      REAL*16 Q
      DOUBLE COMPLEX ZZ
      COMPLEX*16 ZW
      BYTE SMALL
      INTEGER*8 BIG
      DIMENSION GRID(-1:1, M/4), KEYS(4)
      COMMON K1, K2(2) /NAMED/ D1, /NAMED/ D2 // K3
      EQUIVALENCE (KEYS(2), KTWO), (ROWS(2)(2:2), C1)
      DATA ((GRID(I, J), I = -1, 1), J = 1, 2) /N*1.0, 2*-2.5, THIRD/
      DATA KEYS /1, Z'FF', 4HABCD, 4HWXYZ/, LOK /.TRUE./ ZW /(1D0, -2)/
      DATA ROWS(1)(1:2) /'ab'/, ROWS(1)(3:) /'c'/, S, T /5*0.25/
      LONGER = WORD
      SHORT = WORD(3:)
      OLD = SHORT // ROWS(1)
      C1 = 'xyz'
      X = 0.1
      Q = 1.0Q0/3
      ZZ = ZI*ZJ + (1.5, -2D0)
      SMALL = 100
      H = 300
      BIG = 5000000000_8
      PRINT *, M, KBARE, THIRD, A3, LONGER, SHORT, OLD, ROWS(2)(2:)
      PRINT *, W, V, S, T, X, Y, E, Q, ZZ, ZW, SMALL, H, BIG, LOK
      PRINT *, GRID, KEYS, KTWO, K1, K2, K3, D1, D2, WP, SP
      DO I = 1, 3
        CALL KEEPS(I, GRID)
      END DO
      END
      SUBROUTINE KEEPS(N, A)
      DIMENSION A(N, *), WORK(N)
      INTEGER N
      INTENT(IN) N
      SAVE TOTAL
      IF (N .EQ. 1) TOTAL = 0
      WORK(N) = A(N, 1)
      TOTAL = TOTAL + WORK(N)
      PRINT *, TOTAL, SIZE(WORK), LBOUND(A, 2), UBOUND(A, DIM=1)
      END
      BLOCK DATA
      DOUBLE PRECISION D1, D2
      COMMON /NAMED/ D1, D2
      DATA D1, D2 /0.1, 0.1D0/
      END
