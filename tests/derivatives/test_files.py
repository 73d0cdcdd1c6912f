"""Derivatives that pass through files."""

import pytest
from harness import CHECKED, FAST, program_of
from internals import Request, generate

from derivatives.harness import MODES, Variant, case_of
from derivatives.test_convention import printed, requests

HEAD = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"
PROGRAMS = {
    "direct access, out of order and overwritten": """
        OPEN (11,STATUS='SCRATCH',ACCESS='DIRECT',RECL=64)
        DO I = N, 1, -1
        WRITE (11,REC=I) I, X(I)**2, X(1)*X(I)
        END DO
        WRITE (11,REC=2) 0, 1.5D0, SIN(X(3))
        DO I = 1, M
        READ (11,REC=I) K, A, B
        Y(I) = A*B + K
        END DO
        CLOSE (11)
        END""",
    "an internal file": """
        CHARACTER*120 TEXT
        WRITE (TEXT,*) X(1)*X(2), X(3)
        READ (TEXT,*) A, B
        Y(1) = A*B**2
        END""",
    "one WRITE read line by line, under another unit, past a header and to the end": """
        OPEN (11,FILE='table.txt')
        WRITE (11,*) 'HEADER'
        WRITE (11,'(ES45.35)') (X(I)**I, I = 1, N)
        CLOSE (11)
        OPEN (12,FILE='table.txt')
        READ (12,*)
        S = 1
        10 READ (12,*,END=20) T
        S = S*T
        GO TO 10
        20 CLOSE (12)
        Y(1) = S
        END""",
    "state swapped out at every step by callees, complex data too": """
        COMPLEX*16 Z
        OPEN (9,STATUS='SCRATCH',FORM='UNFORMATTED')
        CALL PUT(9,N,X,DCMPLX(X(1),X(2)))
        DO K = 1, 4
        CALL GET(9,M,Y,Z)
        Y(K) = Y(K)*DIMAG(Z) + DBLE(Z)
        CALL PUT(9,M,Y,Z*Z/2)
        END DO
        CLOSE (9)
        END
        SUBROUTINE PUT(LU,N,V,Z)
        COMPLEX*16 Z
        DIMENSION V(N)
        REWIND LU
        WRITE (LU) V, Z
        END
        SUBROUTINE GET(LU,N,V,Z)
        COMPLEX*16 Z
        DIMENSION V(N)
        REWIND LU
        READ (LU) V, Z
        END""",
    "reads that start in a header, skip fields, take an integer for a real, or meet the end": """
        DIMENSION V(9)
        OPEN (11,FILE='table.txt')
        WRITE (11,*) N
        WRITE (11,'(2ES45.35)') (X(I)**2, I = 1, N)
        WRITE (11,*) 7, X(1)*X(2)
        CLOSE (11)
        OPEN (12,FILE='./table.txt')
        READ (12,*) K, V(1)
        READ (12,'(45X,ES45.35)') V(2)
        READ (12,*) T, V(3)
        Y(1) = V(1)*V(2)*V(3)*T
        REWIND 12
        READ (12,*)
        V(7) = X(3)**3
        V(8) = X(4)**3
        READ (12,*,END=20) (V(I), I = 1, 9)
        20 CLOSE (12)
        Y(2) = V(4)*V(6)*V(7)
        END""",
    "one record of many that were written at once": """
        CHARACTER*50 LINES(4)
        WRITE (LINES,'(ES45.35)') (X(I)**2, I = 1, 4)
        READ (LINES(3),*) Y(1)
        OPEN (11,STATUS='SCRATCH',ACCESS='DIRECT',FORM='FORMATTED',RECL=50)
        WRITE (11,'(ES45.35)',REC=2) X
        READ (11,'(ES45.35)',REC=4) Y(2), Y(3)
        CLOSE (11)
        END""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, tmp_path):
    case = case_of(HEAD + PROGRAMS[name], tmp_path, 4, 4)
    truth = case.truth()
    assert any(truth["jacobian"])
    for flags in CHECKED, FAST:
        case.check([Variant(mode) for mode in MODES], flags, truth)


TWO_FILES = """
    SUBROUTINE TOP(X,Y)
    WRITE (11,'(F12.4,A)') X*X, ' KM'
    WRITE (12,*) 2D0
    REWIND 11
    REWIND 12
    READ (11,*) A
    READ (12,*) B
    Y = A*B
    END
"""


def test_the_users_file_is_as_the_original_leaves_it(tmp_path):
    main = "CALL TOPTL(3D0,Y,1D0,YD)\nPRINT *, Y, YD"
    assert printed(tmp_path, TWO_FILES, requests(), main) == [[18, 12]]
    assert (tmp_path / "fort.11").read_text() == "      9.0000 KM\n"


def test_a_file_without_active_data_costs_nothing(tmp_path):
    output = generate(program_of(TWO_FILES, tmp_path), Request("top", ("x",), ("y",)))
    assert [found.code for found in output.diagnostics] == ["file-dependency"]
    assert output.files["toptl.f"].count("CALL ODYSSEY_ON_UNIT") == 2


TRANSFERS = """
    END
    SUBROUTINE PUT(LU,NAME,A)
    CHARACTER*(*) NAME
    CALL START(LU,NAME)
    WRITE (LU) A
    CLOSE (LU)
    END
    SUBROUTINE GET(LU,NAME,A)
    CHARACTER*(*) NAME
    CALL START(LU,NAME)
    READ (LU) A
    CLOSE (LU)
    END
    SUBROUTINE START(LU,NAME)
    CHARACTER*(*) NAME
    OPEN (LU,FILE=TRIM(NAME)//'.bin',FORM='UNFORMATTED')
    END
    SUBROUTINE UNITS(K)
    COMMON /UNITS/ IN, LOG
    IN = K
    LOG = K + 1
    END"""
APART = {
    "names on one unit": "CALL PUT(9,'a',X); CALL GET(9,'b',Y)",
    "names on an unknown unit": "S = 'a'; CALL PUT(N,S,X); S = 'b'; CALL GET(N,S,Y)",
    "units set by a callee": "CALL UNITS(11); WRITE (LOG,*) X; READ (IN,*) Y",
    "a unit set by DATA": "DATA LU /12/; WRITE (LU,*) X; READ (11,*) Y",
    "the terminal": "LOG = 6; WRITE (LOG,*) X; READ (N,*) Y",
    "text and binary": "WRITE (LOG,*) X; CALL GET(N,S,Y)",
    "access, with no OPEN": "WRITE (LOG) X; READ (IN,REC=1) Y",
    "a scratch file": "OPEN (9,STATUS='SCRATCH'); WRITE (9) X; CLOSE (9); CALL GET(9,'b',Y)",
}
SHARED = {
    "one name": "CALL PUT(9,'a',X); CALL GET(10,'./a',Y)",
    "a name that is cut": "S = 'abcde'; CALL PUT(9,S,X); CALL GET(9,'abcd',Y)",
    "a name made at run time": "WRITE (S,'(I4)') N; CALL PUT(9,S,X); CALL GET(10,'b',Y)",
    "a name from a branch": "S = 'a'; IF (N.GT.0) S = 'b'; CALL PUT(9,S,X); CALL GET(9,'b',Y)",
    "a later trip": "S = 'a'; DO K = 1, 2; CALL PUT(9,S,X); S = 'b'; END DO; CALL GET(9,'b',Y)",
    "a later call": "CALL PUT(9,'a',X); CALL PUT(9,'b',X); CALL GET(9,'b',Y)",
    "a unit before it is set": "WRITE (LOG,*) X; CALL UNITS(11); READ (IN,*) Y",
    "a unit that a library may set": "CALL UNITS(11); CALL LIB; WRITE (LOG,*) X; READ (11,*) Y",
    "a unit opened again": "CALL START(9,'a'); CALL START(N,'b'); WRITE (9) X; CALL GET(8,'b',Y)",
    "another access": "OPEN (9,FILE='b.bin',RECL=8); WRITE (9,REC=1) X; CALL GET(10,'b',Y)",
    "a new name": "CALL PUT(9,'a',X); CALL RENAME('a.bin','b.bin'); CALL GET(9,'b',Y)",
}


def is_traced(statements, folder, **options):
    heading = "SUBROUTINE TOP(N,X,Y)\nCHARACTER*4 S\nCOMMON /UNITS/ IN, LOG\n"
    source = heading + statements.replace("; ", "\n") + "\nY = Y + X" + TRANSFERS
    output = generate(program_of(source, folder), Request("top", ("x",), ("y",), **options))
    return "file-dependency" in [found.code for found in output.diagnostics]


@pytest.mark.parametrize("name", APART | SHARED)
def test_files_are_told_apart_only_where_that_is_sure(name, tmp_path):
    assert is_traced((APART | SHARED)[name], tmp_path) == (name in SHARED)


def test_a_passive_routine_reads_no_active_data(tmp_path):
    assert not is_traced(SHARED["a name made at run time"], tmp_path, passive=("get",))
