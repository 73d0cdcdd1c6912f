from odyssey.analysis.owner import Analyses
from odyssey.ir import Call
from odyssey.ir.traverse import symbols, walk
from odyssey.normalise.inline import inline

from .rewriting import assert_same, program_of, source, statements

CALLEES = """
FUNCTION POT(R)
    IF (R.LT.0) THEN
    POT = -R
    RETURN
    ENDIF
    POT = SQ(R+1)/3
FUNCTION SQ(R)
    SQ = R*R
SUBROUTINE STEP(K,A)
    K = K + 1
    A = A + K
SUBROUTINE FLUX(Q,F)
    DIMENSION Q(0:2),F(3),W(3)
    DATA W /0.25D0,2*0.5D0/
    DO K = 1, 3
    F(K) = W(K)*Q(K-1) + K
    ENDDO
SUBROUTINE CORNER(A,LDA,J)
    DIMENSION A(LDA,*)
    A(J,2) = A(1,1)*A(2,J)
SUBROUTINE TALLY(A)
    COMMON /BLOCK/ U(2),V
    V = V + A*U(2)
SUBROUTINE RESET(A)
    COMMON /BLOCK/ U(2),V
    U(2) = A
    V = 0
SUBROUTINE LONG(N,A)
    DIMENSION A(N)
    DO I = 1, N
    A(I) = A(I)/2
    ENDDO
SUBROUTINE WRAP(N,A,S)
    DIMENSION A(*)
    CALL NEST(N,A,S)
    CALL LONG(N,A)
SUBROUTINE NEST(N,A,S)
    DIMENSION A(0:*)
    DO I = 1, N
    DO J = 0, I
    S = S + SQ(A(J))
    ENDDO
    ENDDO
"""

# A body, and how many of its calls must stay.
CALLERS = [
    ("DO I = 1, N\nS = S + POT(X(I)) + POT(S/9)\nENDDO", 0),
    ("S = POT(S)", 1),
    ("K = 1\nDO I = 1, N\nCALL STEP(K,X(K))\nENDDO", 0),
    (
        "DIMENSION F(3)\nDO I = 1, N\nCALL FLUX(G(2,I),F)\n"
        "DO K = 1, 3\nY(K) = Y(K)+F(K)\nENDDO\nENDDO",
        0,
    ),
    ("DO I = 1, N\nCALL FLUX(X(I),Y(I-1))\nENDDO", 0),
    ("DO I = 1, N\nCALL FLUX(G(23,I),Y)\nENDDO", 1),
    ("DO I = 1, N\nCALL CORNER(G(-3,I),28,2)\nENDDO", 0),
    ("DO I = 1, N\nCALL CORNER(G,5,2)\nCALL CORNER(G(1,I),28,2)\nENDDO", 2),
    ("COMMON /BLOCK/ A(2),B\nCALL RESET(S)\nDO I = 1, N\nCALL TALLY(X(I))\nENDDO\nS = B", 1),
    ("COMMON /BLOCK/ A(3)\nCALL RESET(S)\nDO I = 1, N\nCALL TALLY(X(I))\nENDDO\nS = A(3)", 2),
    ("DO I = 1, N\nCALL RESET(S)\nCALL TALLY(X(I))\nENDDO", 0),
    ("DO I = 1, 2\nCALL LONG(N,X)\nENDDO", 0),
    ("DO I = 1, 2\nCALL LONG(N,X(I))\nENDDO", 1),
]


def callees():
    units = CALLEES.replace("\n    ", ";").strip().splitlines()
    typed = (unit.replace(";", "\nIMPLICIT DOUBLE PRECISION (A-H,O-Z)\n", 1) for unit in units)
    return "".join(unit.replace(";", "\n") + "\nEND\n" for unit in typed)


def test_calls_in_loops_go_where_their_arguments_bind(tmp_path):
    callers = "".join(source(body, f"F{place}") for place, (body, _) in enumerate(CALLERS))
    before = program_of(callers + callees(), tmp_path)
    after = inline(Analyses(before), "F0")
    left = [len(statements(after[f"F{place}"], Call)) for place in range(len(CALLERS))]
    assert left == [count for _, count in CALLERS]
    assert_same(before, after, tmp_path, ())


def test_a_small_array_becomes_scalars(tmp_path):
    routine = inline(Analyses(program_of(source(CALLERS[3][0]) + callees(), tmp_path)), "F")["F"]
    used = {symbol for statement in walk(routine.body) for symbol in symbols(statement)}
    assert {symbol.name for symbol in used if symbol.shape} == {"G", "W", "Y"}


def test_loop_nests_move_into_a_head_that_wraps_them(tmp_path):
    before = program_of(source("CALL WRAP(N,X,S)") + callees(), tmp_path)
    after = inline(Analyses(before), "F")
    assert [call.callee.name for call in statements(after["F"], Call)] == ["LONG"]
    assert_same(before, after, tmp_path, ())
