"""A READ gets the derivative of what was written to the same place, though all values are equal."""

import pytest
from harness import CHECKED

from derivatives.harness import MODES, Variant, case_of
from derivatives.test_convention import printed, requests

# Each is the body of a routine that has X(4), Y(4), a unit 11 and the text L.
UNFORMATTED = {
    "reals skipped as integers and as text, a variable read twice": """
        CHARACTER*(KIND(X)) SKIP
        OPEN (11,STATUS='SCRATCH',FORM='UNFORMATTED')
        WRITE (11) 3, X, .TRUE., 'AB', X(2)
        WRITE (11) X(3), 1D0
        REWIND 11
        READ (11) K, SKIP, Y(1), (Y(2), I = 1, 2), K, L(1:2), Y(3)
        Y(4) = X(1)
        READ (11) Y(4), Y(4)""",
    "BACKSPACE, ENDFILE and a record written over": """
        OPEN (11,STATUS='SCRATCH',FORM='UNFORMATTED')
        DO I = 1, 4
        WRITE (11) X(I), X(5-I)
        END DO
        BACKSPACE 11
        BACKSPACE 11
        WRITE (11) 1D0, X(1)
        ENDFILE 11
        REWIND 11
        READ (11)
        READ (11) Y(1)
        READ (11) Y(2), Y(3)
        Y(4) = X(4)
        READ (11,END=10) Y(4)
        10 CONTINUE""",
    "a stream, read across its WRITEs and written over in the middle": """
        OPEN (11,STATUS='SCRATCH',FORM='UNFORMATTED',ACCESS='STREAM')
        WRITE (11) X(1), X(2)
        WRITE (11) X(3), X(4), X(1)
        WRITE (11,POS=2*KIND(X)+1) X(4)*X(1)
        READ (11,POS=KIND(X)+1) Y(1), Y(2)
        READ (11) Y(3), Y(4)""",
    "direct access with another record length, and pairs as complex": """
        COMPLEX*16 Z
        OPEN (11,FILE='d.bin',ACCESS='DIRECT',RECL=4*KIND(X))
        WRITE (11,REC=2) X
        WRITE (11,REC=1) DCMPLX(X(4),X(2))
        CLOSE (11)
        OPEN (12,FILE='d.bin',ACCESS='DIRECT',RECL=2*KIND(X))
        READ (12,REC=4) Z
        READ (12,REC=1) Y(3), Y(4)
        CLOSE (12,STATUS='DELETE')
        Y(1) = DBLE(Z)
        Y(2) = DIMAG(Z)""",
}
FORMATTED = {
    "tabs, literals and slashes": """
        OPEN (11,STATUS='SCRATCH')
        WRITE (11,1) X(1), X(2), X(3), 7, X(4)
        1 FORMAT (3HA,(,'IT''S',E43.34,T101,E43.34,TL86,E43.34//I3,SP,E43.34E3)
        REWIND 11
        READ (11,'(T101,E43.0,t58,e43.0,2/,3X,BN,E43.0)') Y(1), Y(2), Y(3)
        REWIND 11
        READ (11,'(TR7,G43.0)') Y(4)""",
    "reversion to the last group, and a format made at run time": """
        OPEN (11,STATUS='SCRATCH')
        WRITE (L,'(A,I2,A)') '(A,', 2, '(1X,E43.34))'
        WRITE (11,L) 'HEAD', X, X(2), X(1)
        REWIND 11
        READ (11,'(/(45X,E43.0))') Y(1), Y(2)
        REWIND 11
        READ (11,'(4X,2(1X,E43.0:))') T, Y(3), Y(4)""",
    "formats in an array and a constant, on a stream": """
        CHARACTER*12 F(2), G
        PARAMETER (G='(45x,e45.0)')
        DATA F /'(2(es45', '.34))'/
        OPEN (11,STATUS='SCRATCH',ACCESS='STREAM',FORM='FORMATTED')
        WRITE (11,F) X(1), X(2)
        INQUIRE (11,POS=K)
        WRITE (11,F) X(3), X(4)
        READ (11,G,POS=K) Y(1)
        READ (11,G,POS=1) Y(2)""",
    "scale factors on either side": """
        WRITE (L,'(2PF45.33,-1PF45.35,1PE45.34,0PF45.35)') X
        READ (L,'(F45.0,-1PF45.0,3PE45.0,F45.0)') Y""",
    "lists with words, null values, repeats and a slash": """
        CHARACTER*8 A, B
        COMPLEX*16 Z
        OPEN (11,STATUS='SCRATCH',DELIM='QUOTE')
        WRITE (11,*) 'A B', X(1), 'C', 4, DCMPLX(X(2),X(3)), X(4)
        WRITE (11,'(A,F0.34,A,F0.34,A,F0.34)') '2*', X(2), ',,', X(3), '/', X(4)
        REWIND 11
        READ (11,*) A, T, B, U, Z, Y(1)
        Y(3) = X(1)
        Y(4) = X(1)
        READ (11,*) T, Y(2), Y(3), T, Y(4)
        Y(2) = Y(2)*T""",
    "words in a list that is written without quotes": """
        CHARACTER*8 A
        OPEN (11,FILE='w.txt',ACTION='WRITE')
        WRITE (11,*) 'TWO WORDS', X(1), X(2), 'AND', 'ONE ', X(3)
        PRINT *, 'ELSEWHERE'
        WRITE (11,*) 1, X(4)
        CLOSE (11)
        OPEN (12,FILE='w.txt',ACTION='READ')
        READ (12,*) A, A, A, Y(1), A, Y(2), Y(3), Y(4)
        CLOSE (12,STATUS='DELETE')""",
    "a record that is written and read in pieces": """
        OPEN (11,STATUS='SCRATCH')
        DO I = 1, 4
        WRITE (11,'(E43.34)',ADVANCE='NO') X(I)
        END DO
        WRITE (11,*)
        REWIND 11
        READ (11,'(43X,E43.0)',ADVANCE='NO') Y(1)
        READ (11,'(E43.0)',ADVANCE='NO') Y(2)
        READ (11,*) Y(3)""",
    "a file that is replaced by the same text, from constants": """
        OPEN (11,FILE='r.txt')
        WRITE (11,'(F4.1)') X(1)
        CLOSE (11)
        CALL RESET
        OPEN (11,FILE='r.txt',POSITION='APPEND')
        WRITE (11,'(E43.34,A,E43.34)') X(2), ',', X(3)
        REWIND 11
        READ (11,*) Y(1)
        READ (11,'(2E60.0)') Y(2), Y(3)
        CLOSE (11,STATUS='DELETE')
        END
        SUBROUTINE RESET
        OPEN (14,FILE='r.txt',STATUS='REPLACE')
        WRITE (14,'(A)') ' 1.0'
        CLOSE (14)""",
    "text that is assigned over, in parts of an array, and read by a callee": """
        CHARACTER*90 LINES(3)
        WRITE (LINES,'(2E45.34)') X
        WRITE (LINES(3)(1:4),'(F4.1)') X(1)
        LINES(3) = ' 1.0'
        WRITE (LINES(1)(1:45),'(E45.34)') X(4)
        READ (LINES,*) T, Y(1), Y(2), U, Y(3)
        CALL PARSE(LINES(1),Y(4))
        END
        SUBROUTINE PARSE(TEXT,V)
        CHARACTER*(*) TEXT
        READ (TEXT(2:),*) V""",
    "namelists: by name, with equal elements, past another group": """
        DIMENSION V(3)
        NAMELIST /ONE/ A, V, K /TWO/ B, A
        OPEN (11,STATUS='SCRATCH')
        A = X(1)
        B = X(2)
        K = 1
        DO I = 1, 3
        V(I) = X(I+1)
        END DO
        WRITE (11,TWO)
        A = X(4)
        WRITE (11,ONE)
        REWIND 11
        CALL GETONE(Y)
        END
        SUBROUTINE GETONE(Y)
        DIMENSION Y(4), V(3)
        NAMELIST /ONE/ V, B, K, A
        B = 2
        READ (11,ONE)
        Y(1) = A*B
        Y(2) = V(1)
        Y(3) = V(2)""",
}


def program(bodies):
    """One head for all, with four outputs for each."""
    calls = "".join(f"CALL CASE{k}(X,Y({4 * k + 1}))\nCLOSE (11)\n" for k in range(len(bodies)))
    routines = "".join(
        f"SUBROUTINE CASE{k}(X,Y)\nDIMENSION X(4),Y(4)\nCHARACTER*200 L{body}\nEND\n"
        for k, body in enumerate(bodies)
    )
    squares = "DO I = 1, M\nY(I) = Y(I)**2\nEND DO\n"
    return f"SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n{calls}{squares}END\n{routines}"


def check(bodies, folder, modes, flags, order=""):
    case = case_of(program(bodies), folder, 4, 4 * len(bodies), "C     X=1.0,1.0,1.0,1.0\n")
    case.check([*map(Variant, modes)], flags, case.truth(order))


def test_every_kind_of_file(tmp_path):
    check([*(UNFORMATTED | FORMATTED).values()], tmp_path, MODES, CHECKED)


def test_further_modes(tmp_path):
    bodies = [next(iter(UNFORMATTED.values())), FORMATTED["scale factors on either side"]]
    check(bodies, tmp_path, ("vector", "covector", "reuse", "split"), CHECKED)
    check(bodies, tmp_path, ("order2", "hessian"), CHECKED, order=2)


def test_a_step_that_is_replayed_may_write_to_the_file(tmp_path):
    body = """
        OPEN (11,STATUS='SCRATCH')
        WRITE (11,*) X(1)*X(2)
        S = X(3)
        DO 20 K = 1, 9
        WRITE (11,*) K
        20 S = SIN(S) + X(1)
        WRITE (11,*) S
        REWIND 11
        READ (11,*) Y(1), (K, I = 1, 9), Y(2)"""
    case = case_of(program([body]), tmp_path, 4, 4)
    case.check([Variant("cotangent", {"checkpoints": ("case0:20=2",)})], CHECKED, case.truth())


def test_half_a_number_stops_the_run(tmp_path):
    source = "SUBROUTINE TOP(X,Y)\nWRITE (11,'(F8.3)') X\nREWIND 11\nREAD (11,'(3X,F5.0)') Y\nEND"
    with pytest.raises(AssertionError, match=r"\.f:\d+: a derivative would be lost"):
        printed(tmp_path, source, requests(), "CALL TOPTL(123D0,Y,1D0,YD)")
