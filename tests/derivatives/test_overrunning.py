"""Bounds that are not meant, aliasing and side effects: the derivative is right, or we say so."""

import pytest
from harness import FAST, UNSET, program_of
from internals import Request, generate

from derivatives.harness import MODES, Variant, case_of
from derivatives.overrunning import ALIASES, CHECKPOINTED, COLUMNS, DUMMIES, NEIGHBOURS

HEADING = "SUBROUTINE {}(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"
BOTH = [Variant(mode) for mode in MODES]


def joined(programs, folder):
    """One head that gives each program three elements of Y, in order."""
    calls = "".join(f"CALL P{k}(N,X,3,Y({3 * k + 1}))\n" for k in range(len(programs)))
    parts = "".join(
        f"{HEADING.format(f'P{k}')}{body}\n" for k, body in enumerate(programs.values())
    )
    return case_of(f"{HEADING.format('TOP')}{calls}END\n{parts}", folder, 3, 3 * len(programs))


def codes(source, folder, **options):
    request = Request("TOP", ("x",), ("y",), **options)
    return [found.code for found in generate(program_of(source, folder), request).diagnostics]


@pytest.mark.parametrize(
    "programs", [DUMMIES | ALIASES, COLUMNS | NEIGHBOURS], ids=["arguments", "storage"]
)
def test_idioms(programs, tmp_path):
    case = joined(programs, tmp_path)
    case.check(BOTH, FAST, case.truth())


def test_idioms_in_checkpointed_loops(tmp_path):
    case = joined(CHECKPOINTED, tmp_path)
    marks = tuple(f"{name}:20=2" for name in CHECKPOINTED)
    case.check([Variant("cotangent", {"checkpoints": marks})], UNSET, case.truth())


def test_arguments_of_the_head_that_are_longer_than_declared(tmp_path):
    source = """SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N-1),Y(2)
        DO I = 1, N\nX(I) = X(I)**2\nEND DO
        DO I = 1, M\nIF (X(I).GT.0) Y(I) = Y(I) + X(I)*X(N)\nEND DO\nEND"""
    case = case_of(source, tmp_path, 4, 4)
    case.check(BOTH, UNSET, case.truth())


def test_sizes_that_leave_a_large_array_stop_the_program(tmp_path):
    body = """DIMENSION A(100,3)\nDO I = 1, 3\nA(I,1) = X(I)\nEND DO
        DO I = 1, M\nA(I,2) = SIN(A(I,1))\nEND DO\nY(1) = A(1,3)\nEND"""
    case = case_of(HEADING.format("TOP") + body, tmp_path, 3, 101)
    with pytest.raises(AssertionError, match=r"top.f:9: a subscript of A runs into another column"):
        case.check([Variant("tangent")], UNSET, {})


LISTED = "DO I = 1, N\nA(INT(X(I))) = X(I)\nEND DO\nY(1) = B(1) + A(1)\nEND"


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("PARAMETER (L=999)\nCOMMON /C/ A(L),B(L)", True),
        ("PARAMETER (L=999)\nCOMMON /C/ A(L)\nCOMMON /D/ B(L)", False),
        ("COMMON /C/ A(9),B(9)", False),
    ],
)
def test_an_index_list_into_long_common_is_reported(declaration, expected, tmp_path):
    found = codes(f"{HEADING.format('TOP')}{declaration}\n{LISTED}", tmp_path)
    assert ("unchecked-subscript" in found) == expected


def test_an_output_whose_size_is_a_token_and_unknown_is_reported(tmp_path):
    source = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(2)\nY(INT(X(1))) = X(2)\nEND"
    assert codes(source, tmp_path) == ["unknown-size"]
    assert codes(source, tmp_path, sizes=("y=m",)) == []


FUNCTIONS = """
    FUNCTION NEXT(K)\nK = K+1\nNEXT = K\nEND
    FUNCTION COUNTED(T)\nCOMMON /C/ NF\nNF = NF+1\nCOUNTED = T*T\nEND
    FUNCTION RANDOM()\nSAVE I\nDATA I/1/\nI = MOD(7*I,11)\nRANDOM = I\nEND
    FUNCTION EPS()\nLOGICAL FIRST\nSAVE FIRST,E\nDATA FIRST/.TRUE./
    IF (FIRST) E = 1D-9\nFIRST = .FALSE.\nEPS = E\nEND"""
UNORDERED = [
    "Y(K) = X(1)*NEXT(K)",
    "Y(1) = -RANDOM() + RANDOM()",
    "Y(1) = NF*COUNTED(X(1))",
    "IF (N.LT.0 .AND. NEXT(K).GT.0) Y(1) = 0",
    "Y(1) = MERGE(NEXT(K), 0, N.GT.0)",
    "PRINT *, K, NEXT(K)",
    "DO 10 I = K, NEXT(K)",
    "10 Y(1) = X(K)*X(NEXT(K))",
]
ORDERED = [
    "K = NEXT(K)",
    "Y(NEXT(K)) = X(1) + 0*NEXT(J)",
    "Y(1) = COUNTED(X(1)) - COUNTED(X(2))",
    "Y(2) = EPS()/EPS()",
    "IF (NEXT(K).GT.0 .AND. N.GT.0) Y(K) = X(1)",
    "PRINT *, NEXT(K), NEXT(K), K",
]


def test_side_effects_are_reported_where_the_compiler_chooses(tmp_path):
    statements = "\n".join([*UNORDERED, *ORDERED])
    source = f"{HEADING.format('TOP')}COMMON /C/ NF\nK = 1\nJ = 1\n{statements}\nEND{FUNCTIONS}"
    output = generate(program_of(source, tmp_path), Request("TOP", ("x",), ("y",)))
    lines = {found.position.line for found in output.diagnostics if found.code == "side-effect"}
    assert lines == set(range(7, 7 + len(UNORDERED)))
