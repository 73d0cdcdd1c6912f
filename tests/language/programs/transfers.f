      CHARACTER*20 TEXT, FORM*8
      LOGICAL THERE
      DIMENSION A(4), KEEP(2)
      NAMELIST /GROUP/ N, A
      DATA A /4*0/, KEEP /4H(I3,, 4HI4) /
      OPEN (7, STATUS='SCRATCH', ERR=90, IOSTAT=K)
      WRITE (7, 10) 2, 1.5, 2.5
   10 FORMAT (I2, 2F5.1, 3H X='it''s')
      WRITE (UNIT=7, FMT=*), 1, 7.5
      END FILE 7
      REWIND 7
      READ (7, 20) N, (A(I), I = 1, N)
   20 FORMAT (I2, 4F5.1)
      READ (7, *) N, A(NEXT(N))
      PRINT *, (A(NEXT(I)), I = 0, 2), NEXT(I)
      BACKSPACE (7)
      READ (7, '(A)', END=90) TEXT
      READ (7, *, END=30, ERR=90) X
      PRINT *, 'not here'
   30 INQUIRE (7, OPENED=THERE)
      CLOSE (UNIT=7)
      WRITE (*, GROUP)
      WRITE (TEXT(3:), '(2I3)') ((I*J, I = 1, 1), J = 3, 1, -2)
      FORM = '(A, L2)'
      PRINT FORM, TEXT, THERE
      PRINT KEEP, K, N
      DO 60 I = 1, 2
        ASSIGN 40 TO LAYOUT
        IF (I .EQ. 2) ASSIGN 50 TO LAYOUT
        PRINT LAYOUT, NEXT(I)
   40   FORMAT ('one', I2)
   50   FORMAT ('two', I3)
   60 CONTINUE
      FLUSH (6)
      STOP
   90 ERROR STOP 'failed'
      END
      FUNCTION NEXT(I)
      NEXT = I + 1
      END
