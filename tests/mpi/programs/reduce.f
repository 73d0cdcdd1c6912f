C     Sums, products and extremes, with ties and zeros, and their scans.
C     N=3 M=8
C     RANKS=3
      SUBROUTINE REDUCE(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      INCLUDE 'mpif.h'
      DIMENSION X(N),Y(M),A(6),B(6),KOUNT(3),KOP(4)
      COMPLEX*16 Z(2),W(2)
      DATA KOUNT /1,2,3/
      KD = MPI_DOUBLE_PRECISION
      KW = MPI_COMM_WORLD
      CALL MPI_COMM_RANK(KW,ME,IERR)
      KOP(1) = MPI_SUM
      KOP(2) = MPI_PROD
      KOP(3) = MPI_MAX
      KOP(4) = MPI_MIN
      DO K = 1, 4
         DO I = 1, 6
            A(I) = SIN(I*X(1) + K*X(2))
            B(I) = X(3)
         END DO
         CALL MPI_SCAN(A,B,2,KD,KOP(K),KW,IERR)
         CALL MPI_EXSCAN(A(3),T,1,KD,KOP(K),KW,IERR)
         IF (ME.GT.0) B(3) = T
         CALL GLOBAL(A(4),KOP(K))
         IF (ME.EQ.1) THEN
            CALL MPI_REDUCE(MPI_IN_PLACE,A(5),2,KD,KOP(K),1,KW,IERR)
         ELSE
            CALL MPI_REDUCE(A(5),B(5),2,KD,KOP(K),1,KW,IERR)
         END IF
         Y(K) = B(1)*B(2) + B(3)*A(4) + A(5)*A(6)*B(5)
      END DO
C     All ranks tie for a maximum; one factor of a product is zero.
      T = X(1)
      CALL MPI_BCAST(T,1,KD,2,KW,IERR)
      CALL MPI_ALLREDUCE(T,U,1,KD,MPI_MAX,KW,IERR)
      CALL MPI_ALLREDUCE(ME*X(2),V,1,KD,MPI_PROD,KW,IERR)
      Y(5) = U**2 + V
      CALL MPI_REDUCE_SCATTER(A,B,KOUNT,KD,MPI_SUM,KW,IERR)
      CALL MPI_REDUCE_SCATTER_BLOCK(MPI_IN_PLACE,A,2,KD,MPI_MIN,KW,IERR)
      Y(6) = B(1)*B(ME+1) + A(1)*A(2)
      A(1) = X(3)**2
      A(2) = ME
      CALL MPI_ALLREDUCE(A,B,1,MPI_2DOUBLE_PRECISION,MPI_MINLOC,KW,IERR)
      Y(7) = B(1)*X(INT(B(2))+1)
      Z(1) = DCMPLX(X(1),X(2))
      Z(2) = Z(1)**2*X(3)
      CALL MPI_ALLREDUCE(Z,W,2,MPI_DOUBLE_COMPLEX,MPI_SUM,KW,IERR)
      CALL MPI_ALLREDUCE(Z,W,1,MPI_DOUBLE_COMPLEX,MPI_PROD,KW,IERR)
      Y(8) = DIMAG(W(1)*W(2))/100
      END
      SUBROUTINE GLOBAL(S,KOP)
      INCLUDE 'mpif.h'
      DOUBLE PRECISION S
      CALL MPI_ALLREDUCE(MPI_IN_PLACE,S,1,MPI_DOUBLE_PRECISION,KOP,
     &     MPI_COMM_WORLD,IERR)
      END
