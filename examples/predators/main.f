C     Prints the misfit to made-up observations, then its gradient.
      PROGRAM MAIN
      DOUBLE PRECISION P(4),OBS(2,20),PATH(2,20),J,PCCL(4),JCCL
      DATA P /4*1D0/, OBS /40*1D0/, PCCL /4*0D0/, JCCL /1D0/
      CALL COSTCL(20,P,OBS,PATH,J,PCCL,JCCL)
      PRINT *, J, PCCL
      END
