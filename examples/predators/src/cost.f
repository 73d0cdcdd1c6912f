C     The misfit J between the model with rates P and N observations.
C     PATH is workspace.
      SUBROUTINE COST(N,P,OBS,PATH,J)
      DOUBLE PRECISION P(4),OBS(2,N),PATH(2,N),J
      CALL SIMUL(N,P,PATH)
      J = 0
      DO 10 K = 1, N
      DO 10 I = 1, 2
   10 J = J + (PATH(I,K) - OBS(I,K))**2
      END
