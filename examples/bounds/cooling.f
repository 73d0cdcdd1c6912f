C     The temperature T, in kelvin, of a steel plate that cools from T0
C     for ten minutes, by convection with the coefficient H and by
C     radiation with the emissivity E.
      SUBROUTINE COOL(T0,H,E,T)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      COMMON /PLATE/ CAPAC,TAIR
      PARAMETER (NSTEP=60,DT=10D0,SIGMA=5.670374D-8)
      T = T0
      DO 10 I = 1, NSTEP
         T = T - DT/CAPAC*(H*(T-TAIR) + E*SIGMA*(T**4-TAIR**4))
   10 CONTINUE
      END

      BLOCK DATA STEEL
      DOUBLE PRECISION CAPAC,TAIR
      COMMON /PLATE/ CAPAC,TAIR
      DATA CAPAC,TAIR /3.6D4,293D0/
      END
