      SUBROUTINE TWICE_TANGENT(A, B, C, ATTL, BTTL, CTTL)
      IMPLICIT NONE
      DOUBLE PRECISION A, B, C, ATTL, BTTL, CTTL
C Do what TWICE does, and set the derivatives of the outputs.
      CALL TWICE(A,B,C)
      CTTL = 2*(ATTL*B + A*BTTL)
      END

      SUBROUTINE TWICE_BACKWARD(A, B, C, ACCL, BCCL, CCCL)
      IMPLICIT NONE
      DOUBLE PRECISION A, B, C, ACCL, BCCL, CCCL
C The arguments are as TWICE left them. Add to the cotangents of the
C     inputs, zero those of the outputs, and replace those of variables
C     that are both.
      ACCL = ACCL + 2*B*CCCL
      BCCL = BCCL + 2*A*CCCL
      CCCL = 0
      END
