      EXTERNAL SQUARE, SHOW
      INTRINSIC SIN, ALOG
      CHARACTER*5 PADDED
      COMMON /STATE/ V
      REAL A(2) /1, 2/
      DO 30 I = 0, 3
        CALL CHOOSE(*10, I, *20)
        PRINT *, 'plain'
        GO TO 30
   10   PRINT *, 'first'
   20   PRINT *, 'second'
   30 CONTINUE
      CALL PASS(SQUARE, SHOW)
      CALL PASS(SIN, SHOW)
      CALL PASS(ALOG, SHOW)
      V = 1
      V = BUMP()
      W = SQUARE(V)
      W = SQUARE(W)
      PRINT *, V, W, IFACT(5), PADDED('ab'), '|'
      PRINT *, AREA(2.0), CIRCUM(2.0), ICOUNT(), SQUARE(SQUARE(W))
      CALL START(2, A)
      CALL RESUME(*40)
      PRINT *, 'not here'
   40 CONTINUE
      END
      SUBROUTINE CHOOSE(*, I, *)
      IF (I .EQ. 0) RETURN
      RETURN I
      END
      SUBROUTINE PASS(F, OUT)
      CALL AGAIN(F)
      CALL OUT(F(2.0))
      END
      SUBROUTINE AGAIN(F)
      EXTERNAL F
      CALL SHOW(F(3.0))
      END
      SUBROUTINE SHOW(X)
      PRINT *, X
      END
      FUNCTION SQUARE(X)
      SQUARE = 0
      SQUARE = SQUARE + X*X
      END
      FUNCTION BUMP()
      COMMON /STATE/ V
      BUMP = 10
      BUMP = BUMP + V
      END
      RECURSIVE INTEGER FUNCTION IFACT(N) RESULT(K)
      K = 1
      IF (N .GT. 1) K = N*IFACT(N - 1)
      END
      FUNCTION PADDED(TEXT)
      CHARACTER PADDED*5, TEXT*(*)
      PADDED = TEXT // '.'
      END
      FUNCTION AREA(R)
      AREA = 3*R
      AREA = AREA*R
      RETURN
      ENTRY CIRCUM(R)
      AREA = 6*R
      RETURN
      ENTRY ICOUNT()
      ICOUNT = 3
      END
      SUBROUTINE START(N, A)
      DIMENSION A(N)
      LOGICAL GIVEN
      COMMON /KEPT/ TOTAL
      TOTAL = 0
      GIVEN = .TRUE.
      GO TO 10
      ENTRY RESUME(*)
      GIVEN = .FALSE.
   10 IF (GIVEN) TOTAL = A(N)
      TOTAL = TOTAL + 1
      PRINT *, TOTAL
      IF (.NOT. GIVEN) RETURN 1
      END
