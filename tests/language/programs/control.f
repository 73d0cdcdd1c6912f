      LOGICAL MORE
      CHARACTER*1 C
      DO 20 I = -1, 4
        X = I
        IF (X - 1) 1, 2, 3
    1   PRINT *, 'below'
    2   IF (I) 3, 4, 3
    3   PRINT *, 'not zero'
    4   GO TO (5, 6, 5), I + 1
        PRINT *, 'none'
    5   ASSIGN 7 TO K
        IF (I .GT. 1) ASSIGN 8 TO K
        GO TO K, (7, 8)
    6   GO TO 20
    7   PRINT *, 'seven'
    8   IF (I .EQ. 3) THEN
          GO TO 9
        ELSE IF (MORE(I)) THEN
          PRINT *, 'more'
        ELSE IF (MORE(-I)) THEN
          PRINT *, 'less'
        ELSE
          PRINT *, 'else'
    9   END IF
   20 CONTINUE
      DO 30 I = 1, 3
        DO 30 J = 1, 3
          IF (J .EQ. 2) GO TO 30
          PRINT *, 'first', I, J
   30 PRINT *, 'last', I, J
      DO 40, I = 1, 3
        IF (I .EQ. 2) GO TO 40
        DO 40 J = 1, 2
          PRINT *, I, J
   40 CONTINUE
      I = 4
      DO 50 WHILE (MORE(I))
        I = I - 1
        IF (I .EQ. 2) CYCLE
        PRINT *, I
   50 END DO
      OUTER: DO
        I = I + 1
        DO J = 1, 5
          IF (J .GT. I) CYCLE OUTER
          IF (I .GT. 3) EXIT OUTER
          IF (J .EQ. 3) EXIT
        END DO
        PRINT *, I, J
      END DO OUTER
      DO 60 T = 0., 1., .1
        IF (T .GT. 0.5) GO TO 60
        PRINT *, T
   60 CONTINUE
      PRINT *, T
      DO 70 T = 1, 0.9, 0.25
   70 PRINT *, 'never'
      S = -0.3
      DO T = T + 1, T, S
        S = 5
        PRINT *, T
      END DO
      DO I = 1.9, 3.9
        PRINT *, I, T
      END DO
      DO I = 0, 9
        SELECT CASE (I - 1)
        CASE DEFAULT
          C = 'd'
        CASE (:0, 7)
          C = 'a'
        CASE (2:3, 5)
          C = 'b'
        END SELECT
        SELECT CASE (C)
        CASE ('a':'b')
          PRINT *, I, C
        END SELECT
        SELECT CASE (I .GT. 7)
        CASE (.TRUE.)
          GO TO 99
        END SELECT
      END DO
      STOP 'not here'
   99 END
      LOGICAL FUNCTION MORE(I)
      PRINT *, 'asked', I
      MORE = I .GT. 1
      END
