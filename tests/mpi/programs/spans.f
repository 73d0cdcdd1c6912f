C     Datatypes that span variables, a wrapper for buffers of any type,
C     and handles in COMMON, in a loop whose ranks work unequally.
C     N=3 M=2
C     RANKS=3
      SUBROUTINE SPANS(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      INCLUDE 'mpif.h'
      DIMENSION X(N),Y(M),B(2),C(1)
      INTEGER ST(MPI_STATUS_SIZE)
      COMMON /HANDLE/ KOMM,KTYPE
      KOMM = MPI_COMM_WORLD
      KTYPE = MPI_DOUBLE_PRECISION
      CALL MPI_COMM_RANK(KOMM,ME,IERR)
      CALL RECORD(K,A,B,KS)
      S = X(1)
      DO 10 IT = 1, 30
         A = S**2
         B(1) = X(2)*S
         B(2) = X(3)
         K = 1 + ME
         IF (ME.EQ.0) THEN
            CALL MPI_RECV(MPI_BOTTOM,1,KS,MPI_ANY_SOURCE,IT,KOMM,ST,
     &           IERR)
         ELSE IF (ME.EQ.1+MOD(IT,2)) THEN
            CALL MPI_SEND(MPI_BOTTOM,1,KS,0,IT,KOMM,IERR)
         END IF
         C(1) = SIN(A*B(1)*B(2)*X(K))
         DO I = 1, 9*ME
            C(1) = C(1) + 0.01D0*COS(C(1)*X(1))
         END DO
         CALL SHARE(C,MOD(IT,3))
         S = 0.9D0*S + 0.05D0*C(1)
   10 CONTINUE
      CALL MPI_TYPE_FREE(KS,IERR)
      Y(1) = S
      Y(2) = A*B(2)
      END
      SUBROUTINE RECORD(K,A,B,KS)
      INCLUDE 'mpif.h'
      DOUBLE PRECISION A,B(2)
      INTEGER L(3),KT(3)
      INTEGER(KIND=MPI_ADDRESS_KIND) IAT(3)
      DATA L /1,1,2/
      DATA KT /MPI_INTEGER,MPI_DOUBLE_PRECISION,MPI_DOUBLE_PRECISION/
      CALL MPI_GET_ADDRESS(K,IAT(1),IERR)
      CALL MPI_GET_ADDRESS(A,IAT(2),IERR)
      CALL MPI_GET_ADDRESS(B,IAT(3),IERR)
      CALL MPI_TYPE_CREATE_STRUCT(3,L,IAT,KT,KS,IERR)
      CALL MPI_TYPE_COMMIT(KS,IERR)
      END
      SUBROUTINE SHARE(IBUF,KROOT)
      INTEGER IBUF(*)
      COMMON /HANDLE/ KOMM,KTYPE
      CALL MPI_BCAST(IBUF,1,KTYPE,KROOT,KOMM,IERR)
      END
