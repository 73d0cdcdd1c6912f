C     N=4 M=4
      SUBROUTINE TOP(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION X(N), Y(M), W(8), P(4), A(3,3), S(3)
      LOGICAL ODD
      COMMON /GAS/ GAMMA, TOTAL, K
      DATA P /1D0, 2D0, 3D0, 4D0/
      GAMMA = X(1)
      TOTAL = 0
      DO I = 1, N
         W(I) = X(I)**2
      END DO
C     One array twice, overlapping parts, and a passive actual.
      Y(1) = DOT(N,X,X) + DOT(N-1,W,W(2))*DOT(N,P,W)
C     In place, in a loop, with COMMON that changes between the calls.
      DO K = 1, 3
         CALL SMOOTH('UP',N,W,W(5),0.1D0*X(K),ODD)
         IF (ODD) GAMMA = GAMMA*W(2)
         CALL SMOOTH('DN',N,W,W(5),0.3D0,ODD)
      END DO
      Y(2) = W(1)*W(4) + TOTAL
C     An output that is only partly set, and one with no active input.
      CALL CORNER(N,W)
      Y(3) = W(1)*W(2)
      CALL CORNER(N,P)
      P(1) = 1
      DO J = 1, 3
         DO I = 1, 3
            A(I,J) = X(I) + J*X(4)
         END DO
         S(J) = X(J)
      END DO
      CALL SUMS(2,A(2,2),3,S)
      Y(4) = S(1)*S(2)*S(3)
      CALL SUMS(2,P,2,S)
      Y(4) = Y(4) + S(1)*S(3)
      CALL MARCH(N,W)
      CALL TWICE(W(1),W(4),T)
      Y(1) = Y(1) + T
      END
