C     A loop's counter is in COMMON, and an active callee reads it.
C     N=2 M=1
      SUBROUTINE CCOUNT(N,X,M,Y)
      DOUBLE PRECISION X(N),Y(M)
      COMMON /STEP/ K
      Y(1) = 1
      DO K = 1, 2
         CALL ADD(N,X,Y)
      END DO
      END
      SUBROUTINE ADD(N,X,Y)
      DOUBLE PRECISION X(N),Y(1)
      COMMON /STEP/ K
      DO I = 1, N
         Y(1) = Y(1) + K*X(I)
      END DO
      END
