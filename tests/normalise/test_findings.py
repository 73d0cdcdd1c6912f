"""How sure a finding is, and what is not worth one."""

import pytest
from harness import fixed_form, program_of
from internals import Request, analyze

from odyssey.diagnostics import SourceError
from odyssey.frontend import read

from .harness import normalised_of

TOP = "SUBROUTINE TOP(N,X,M,Y,A,K)\nDIMENSION X(N),Y(M),A(M,*)\n"
CALLEES = """
    END
    SUBROUTINE ADD(N,U,V)
    DIMENSION U(*),V(*)
    DO I = 1, N
    V(I) = V(I) + U(I)
    END DO
    END
    SUBROUTINE STRIDE(N,U,V,INC)
    DIMENSION U(*),V(*)
    DO I = 0, N-1
    V(1+I*INC) = U(1+I*INC)
    END DO
    END"""


def findings(text, folder, request=None):
    return analyze(program_of(TOP + text + CALLEES, folder, head=""), request).diagnostics


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("ADD(N,X,X)", [("warning", "does")]),
        ("ADD(N+1,X,X(N+1))", [("warning", "does")]),
        ("ADD(N,X,X(2))", [("warning", "may")]),
        ("ADD(N,A(1,K),A(2,K))", [("warning", "may")]),
        ("ADD(N,X,X(K))", [("note", "may")]),
        ("ADD(N,X,X(N+1))", []),
        ("ADD(K,A(1,1),A(K+1,1))", []),
        ("STRIDE(N,A(K,1),A(K+1,1),M)", []),
        ("STRIDE(N,X,X(N*M+1),M)", []),
    ],
)
def test_a_warning_needs_evidence(call, expected, tmp_path):
    found = findings(f"CALL {call}", tmp_path)
    assert [(d.severity, d.message.split()[4]) for d in found] == expected


def test_a_sure_overlap_of_two_types_is_refused(tmp_path):
    source = f"{TOP}CALL BOTH(Y,Y)\nEND\nSUBROUTINE BOTH(P,Z)\nCOMPLEX*16 Z\nZ = Z*Z\nP = P*Z\nEND"
    with pytest.raises(SourceError, match="does overlap"):
        normalised_of(source, tmp_path)


@pytest.mark.parametrize(("first", "is_lost"), [(2, True), (3, False)])
def test_an_input_overwritten_by_several_statements(first, is_lost, tmp_path):
    text = f"X(1) = 0\nDO I = {first}, N\nX(I) = X(I-1) + 1\nEND DO\nY(1) = X(N)"
    found = findings(text, tmp_path, Request("TOP", ("x",), ("y",)))
    assert ("overwritten-input" in [d.code for d in found]) == is_lost


def test_an_input_overwritten_by_a_go_to_loop_and_read_at_a_constant_subscript(tmp_path):
    text = "X(1) = 0\nI = 1\n10 I = I + 1\nX(I) = I\nIF (I.LT.N) GO TO 10\nY(1) = X(3)"
    found = findings(text, tmp_path, Request("TOP", ("x",), ("y",)))
    assert "overwritten-input" in [d.code for d in found]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("SYNC ALL", ["warning"]),
        ("X(1)[2] = 0", ["warning"]),
        ("FORM TEAM (1, T)", ["warning"]),
        ("STOP 1, QUIET=.TRUE.", []),
        ("X(1 = 0", ["error"]),
    ],
)
def test_with_no_head_only_wrong_fortran_is_an_error(line, expected, tmp_path):
    (tmp_path / "top.f").write_text(fixed_form(f"{TOP}{line}\nEND"))
    assert [found.severity for found in read([tmp_path]).diagnostics] == expected


@pytest.mark.parametrize(("target", "expected"), [("Y", ["storage-type"]), ("L", [])])
def test_reals_copied_as_integers(target, expected, tmp_path):
    source = f"""{TOP}DIMENSION L(2)
        CALL MOVE(X,{target})
        END
        SUBROUTINE MOVE(I,J)
        DIMENSION I(2),J(2)
        J(1) = I(1)
        END"""
    assert [found.code for found in normalised_of(source, tmp_path).findings.all()] == expected


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("IF (K.EQ.0) W(5) = X(1)", ["uninitialised"]), ("DO I = 1, N\nW(I) = X(I)\nEND DO", [])],
)
def test_a_large_array_that_one_branch_sets(setting, expected, tmp_path):
    source = f"{TOP}DIMENSION W(10000)\n{setting}\nY(1) = W(5)\nEND"
    assert [found.code for found in normalised_of(source, tmp_path).findings.all()] == expected


@pytest.mark.parametrize(("rows", "count"), [("N", 1), ("MIN(N,40)", 0)])
def test_rows_that_are_neither_proved_nor_tested_get_a_note(rows, count, tmp_path):
    source = f"""
        SUBROUTINE TOP(N,X,M,Y)
        DIMENSION X(N),Y(M),A(40,40)
        DO 10 J = 1, M
        DO 10 I = 1, {rows}
        10 A(I,J) = X(I)
        Y(1) = A(2,2)
        END"""
    found = normalised_of(source, tmp_path).findings.all()
    assert [(d.severity, d.code) for d in found] == [("note", "unchecked-subscript")] * count
