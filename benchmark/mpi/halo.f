C     Nonlinear diffusion on a strip of 200 columns for each rank. The
C     strips lie in a ring, and exchange their edges while they work on
C     the rest. Each step also sums the heat of all. 100 steps.
C     N=40000 M=1
      SUBROUTINE HALO(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      INCLUDE 'mpif.h'
      PARAMETER (NX=200, NY=200)
      DIMENSION X(NX,NY),Y(M),U(NX,0:NY+1),V(NX,NY),KR(4)
      KD = MPI_DOUBLE_PRECISION
      KW = MPI_COMM_WORLD
      CALL MPI_COMM_RANK(KW,ME,IERR)
      CALL MPI_COMM_SIZE(KW,NP,IERR)
      LEFT = MOD(ME+NP-1,NP)
      KRIGHT = MOD(ME+1,NP)
      DO 10 J = 1, NY
         DO 10 I = 1, NX
   10       U(I,J) = X(I,J)
      DO 30 IT = 1, 100
         CALL MPI_IRECV(U(1,0),NX,KD,LEFT,1,KW,KR(1),IERR)
         CALL MPI_IRECV(U(1,NY+1),NX,KD,KRIGHT,2,KW,KR(2),IERR)
         CALL MPI_ISEND(U(1,NY),NX,KD,KRIGHT,1,KW,KR(3),IERR)
         CALL MPI_ISEND(U(1,1),NX,KD,LEFT,2,KW,KR(4),IERR)
         CALL SPREADS(NX,NY,2,NY-1,U,V)
         CALL MPI_WAITALL(4,KR,MPI_STATUSES_IGNORE,IERR)
         CALL SPREADS(NX,NY,1,1,U,V)
         CALL SPREADS(NX,NY,NY,NY,U,V)
         HEAT = 0
         DO 15 J = 1, NY
            DO 15 I = 2, NX-1
   15          HEAT = HEAT + V(I,J)
         CALL MPI_ALLREDUCE(HEAT,TOTAL,1,KD,MPI_SUM,KW,IERR)
         SCALE = NP*NY*(NX-2)/TOTAL
         DO 20 J = 1, NY
            DO 20 I = 2, NX-1
   20          U(I,J) = SCALE*V(I,J)
   30 CONTINUE
      Y(1) = 0
      DO 40 J = 1, NY
         DO 40 I = 1, NX
   40       Y(1) = Y(1) + U(I,J)**3
      END
      SUBROUTINE SPREADS(NX,NY,J1,J2,U,V)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION U(NX,0:NY+1),V(NX,NY)
      DO 10 J = J1, J2
         DO 10 I = 2, NX-1
            BEND = U(I-1,J) + U(I+1,J) + U(I,J-1) + U(I,J+1) - 4*U(I,J)
   10       V(I,J) = U(I,J) + 0.2D0*BEND/(1 + U(I,J)**2)
      END
