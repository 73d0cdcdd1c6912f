C     Arrhenius's law, from a table that is made again when E changes.
      DOUBLE PRECISION FUNCTION RATE(E,T)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION TABLE(101)
      SAVE TABLE, EOLD
      DATA EOLD /-1D0/
      IF (E.NE.EOLD) THEN
         DO 10 K = 1, 101
   10    TABLE(K) = 0.2D0*EXP(5*E*(1 - 65D0/K))
         EOLD = E
      END IF
      K = MAX(1, MIN(100, INT(T/10)))
      RATE = TABLE(K) + (T/10 - K)*(TABLE(K+1) - TABLE(K))
      END
