"""`lost-derivative`: given where data comes back without its derivative, and only there."""

import pytest
from harness import program_of
from internals import Request

from odyssey.driver.linearization import linearize_head

HEADING = """
    SUBROUTINE TOP(N,X,Y)
    CHARACTER*40 L, L2
    DIMENSION V(4), W(4), IA(8), IB(8)
"""
ROUTINES = """
    Y = Y + X
    END
    SUBROUTINE MOVE(N,IFROM,ITO)
    DIMENSION IFROM(N), ITO(N)
    DO I = 1, N
    ITO(I) = IFROM(I)
    END DO
    END
    SUBROUTINE SET(A,B)
    B = A
    END
    SUBROUTINE PARSE(TEXT,A)
    CHARACTER*(*) TEXT
    READ (TEXT,*) A
    END
    SUBROUTINE SAY(TEXT)
    CHARACTER*(*) TEXT
    WRITE (6,'(A)') TEXT
    END
    FUNCTION SHOWN(A)
    CHARACTER*40 SHOWN
    WRITE (SHOWN,*) A
    END
    SUBROUTINE PIVOT(N,A,IP)
    DIMENSION A(N), IP(N)
    DO I = 1, N
    IP(I) = I
    END DO
    K = IP(1)
    IP(1) = IP(N)
    IP(N) = K
    A(1) = A(1)*A(IP(1))
    END
    FUNCTION ONE()
    ONE = 1
    END
    FUNCTION IWHERE(A)
    INTEGER*8 IWHERE
    IWHERE = LOC(A)
    END
"""
LOST = {
    "a copy of text": "WRITE (L,*) X; L2 = ADJUSTL(L); READ (L2,*) Y",
    "text that is edited": "WRITE (L,*) X; L = L(2:)//' '; CALL PARSE(L,Y)",
    "text passed as an expression": "WRITE (L,*) X; CALL PARSE(TRIM(L),Y)",
    "text from a function": "CHARACTER*40 SHOWN; L = SHOWN(X); READ (L,*) Y",
    "a line that is written": "WRITE (L,*) X; WRITE (9,'(A)') L; REWIND 9; READ (9,*) Y",
    "a line that is read": "WRITE (9,*) N; WRITE (9,*) X; READ (9,'(A)') L; CALL PARSE(L,Y)",
    "text as a stream": "WRITE (9,*) X; OPEN (8,FILE='fort.9'); READ (8) L; READ (L,*) Y",
    "a word of a line": "WRITE (9,*) N, X; REWIND 9; READ (9,*) K, L; READ (L,*) Y",
    "digits": "WRITE (L,'(F9.7)') X; K = ICHAR(L(3:3)) - 48; Y = 0.1*K",
    "a namelist made by hand": "NAMELIST /G/ A; WRITE (L,*) '&G A=', X, '/'; READ (L,G); Y = A",
    "a namelist read as a list": "NAMELIST /G/ X; WRITE (9,G); REWIND 9; READ (9,*) L, L, Y",
    "a function in a list": "WRITE (9) (X*ONE(), I = 1, 2); REWIND 9; READ (9) Y",
    "a counter used twice": "V(1) = X; WRITE (9) V(I), (W(I), I = 1, 2); READ (9) Y",
    "a file of another precision": "REAL R; WRITE (9) X; REWIND 9; READ (9) R; Y = R",
    "a file copied as integers": "WRITE (9) X; READ (9) IA; WRITE (8) IA; READ (8) Y",
    "a pool that is dumped": "CALL SET(X,IA); WRITE (9) IA; READ (9) IB; CALL SET(IB,Y)",
    "a READ that may end early": "V(2) = X; READ (5,*,IOSTAT=K) M, (V(I), I = 1, M); Y = V(2)",
    "a command": "WRITE (9,*) X; CALL SYSTEM('solve <fort.9 >fort.8'); READ (8) Y",
    "a new name": "OPEN (9,FILE='a'); WRITE (9,*) X; CALL RENAME('a','b'); READ (8,*) Y",
    "reals moved as words": "V(1) = X; CALL MOVE(8,V,W); Y = W(1)",
    "words kept for a while": "V(1) = X; CALL MOVE(8,V,IA); CALL MOVE(8,IA,W); Y = W(1)",
    "words one by one": "EQUIVALENCE (V,IA), (W,IB); V(1) = X; K = IA(1); IB(1) = K; Y = W(1)",
    "arithmetic on bits": "INTEGER*8 I; EQUIVALENCE (A,I); A = X; J = I/2; I = N - J; Y = A",
    "doubles moved as singles": "REAL R(8); EQUIVALENCE (V,R); V(1) = X; R(3) = R(1); Y = V(2)",
    "TRANSFER": "INTEGER*8 I; I = TRANSFER(X,I) + 1; Y = TRANSFER(I,1D0)",
    "a sign bit": "EQUIVALENCE (V,IA); V(1) = X; IA(2) = IBCLR(IA(2),31); Y = V(1)",
    "a buffer of characters": "CALL SET(X,L); L2 = L; CALL SET(L2,Y)",
    "an address": "INTEGER*8 IWHERE; V(1) = X; Y = W(1+(IWHERE(V)-IWHERE(W))/8)",
    "an address by value": "V(1) = X; CALL PEEK(%VAL(%LOC(V)),Y)",
    "a library's memory": "CALL POST(2*X); CALL FETCH(Y)",
    "a library's function": "CALL POST(2*X); Y = FETCH(1)",
    "text for a library": "WRITE (L,*) X; CALL POST(L); CALL FETCH(Y)",
    "a library that reads the file": "WRITE (9,*) X; CALL SOLVE(9,Y)",
    "COMMON that a library changes": "COMMON /C/ P; P = X; CALL SOLVE; Y = P",
    "another block": "COMMON /C/ P /D/ Q; P = X; CALL SOLVE; Y = Q",
}
KEPT = {
    "a log": "WRITE (L,*) X; CALL SAY('X='//L); WRITE (9,'(A)') L",
    "a log, and input": "WRITE (L,*) X; CALL SAY(L); READ (5,'(A)') L; READ (L,*) Y",
    "a buffer that is used again": "WRITE (L,*) X; L2 = L; L2 = '2'; READ (L2,*) Y",
    "text that is read for printing": "WRITE (L,*) X; L2 = L; READ (L2,*) A; PRINT *, A",
    "the length of text": "WRITE (L,*) X; K = LEN_TRIM(L); READ (L(1:K),*) Y",
    "INT": "K = X; WRITE (L,*) K; L2 = L; READ (L2,*) Y",
    "a namelist beside a list": "NAMELIST /G/ X; WRITE (9,G); WRITE (9,*) X; READ (9,*) Y",
    "doubles in a pool of singles": "REAL R(8); CALL SET(X,R); CALL SET(R,Y)",
    "an exponent": "K = ISHFT(TRANSFER(X,0_8),-52); Y = K",
    "counts beside reals": "WRITE (9) N, X; READ (9) K, A; WRITE (9) K, A; READ (9) K, Y",
    "names beside reals": "WRITE (9,*) L, X; READ (9,*) L, A; WRITE (9,*) L, A; READ (9,*) L, Y",
    "pivots in a work array": "V(1) = X; CALL PIVOT(2,V,V(3)); Y = V(1)",
    "books in a pool": "K = IA(1); CALL SET(X,IA(K)); IA(2) = K; CALL SET(IA(K),Y)",
    "integers that are moved": "CALL SET(X,IA); CALL MOVE(8,IB,IB); CALL SET(IA,Y)",
    "addresses that are compared": "V(1) = X; IF (LOC(V).NE.LOC(W)) Y = V(1)",
    "a plot": "CALL PLOT(2*X); CALL USED(T); PRINT *, T",
    "input before a plot": "CALL FETCH(Y); CALL PLOT(2*X)",
    "timers": "COMMON /C/ P; P = X; CALL CPU_TIME(T); CALL TIMER(T); Y = P*WTIME()",
    "a library before COMMON is active": "COMMON /C/ P; CALL SETUP; P = P*X; Y = P",
    "before a STOP": "COMMON /C/ P; P = X; IF (N.LT.0) THEN; CALL DIE; STOP; END IF; Y = P",
}


def losses(statements, folder, **options):
    program = program_of(HEADING + statements.replace("; ", "\n") + ROUTINES, folder)
    found = linearize_head(program, Request("top", ("x",), ("y",), **options)).diagnostics
    return [d for d in found if d.code == "lost-derivative"]


@pytest.mark.parametrize("name", LOST | KEPT)
def test_warning(name, tmp_path):
    found = losses((LOST | KEPT)[name], tmp_path)
    assert bool(found) == (name in LOST)
    assert all(d.severity == "warning" and d.position and d.advice for d in found)


def test_a_routine_is_named_once_and_passive_ends_that(tmp_path):
    statements = "COMMON /C/ P; P = X; CALL SOLVE; P = P*P; CALL SOLVE; Y = P"
    assert [d.message for d in losses(statements, tmp_path)] == [
        "SOLVE has no source, and may set /C/P from the active /C/P"
    ]
    assert not losses(statements, tmp_path, passive=("solve",))


def test_a_callback_can_be_named_passive(tmp_path):
    source = "SUBROUTINE TOP(X,Y,SHOW)\nCOMMON /C/ P\nP = X\nCALL SHOW(1)\nY = P\nEND"
    program = program_of(source, tmp_path)
    for passive, codes in ((), ["lost-derivative"]), (("show",), []):
        found = linearize_head(program, Request("top", ("x",), ("y",), passive=passive)).diagnostics
        assert [d.code for d in found if d.code == "lost-derivative"] == codes
