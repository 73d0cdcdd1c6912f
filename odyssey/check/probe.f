C     Records a value and the number of the probe that made it. COUNT
C     starts below zero for a window that opens later in the run.
      SUBROUTINE ODYSSEY_PROBE(SITE,VALUE)
      INTEGER SITE,WINDOW
      PARAMETER (WINDOW=262144)
      REAL*8 VALUE,RECORD
      INTEGER*8 COUNT
      COMMON /ODYSSEY_TRACE/ RECORD(2,WINDOW),COUNT
      COUNT = COUNT + 1
      IF (COUNT.GE.1 .AND. COUNT.LE.WINDOW) THEN
         RECORD(1,COUNT) = SITE
         RECORD(2,COUNT) = VALUE
      END IF
      END
