"""What is varied, useful and active, and how a program is cut into variants."""

import pytest
from harness import program_of

from odyssey.activity import activity
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import select
from odyssey.ir import Assign


def solved(source, folder, wrt="x", of="y"):
    program = program_of(source, folder)
    return activity(Analyses(program), select(program, "TOP", wrt.split(), of.split()))


def names(locations):
    return " ".join(sorted(place.name for place in locations))


def assigned(variant):
    return " ".join(s.target.symbol.name for s in variant.assigned if type(s) is Assign)


def patterns(found, routine):
    variants = (v for v in found.variants.values() if v.routine.name == routine)
    return sorted(names(variant.formals) for variant in variants)


def test_only_what_is_both_varied_and_useful_is_active(tmp_path):
    source = """
        SUBROUTINE TOP(X,P,Y,Z)
        A = 2*P
        B = X*A
        C = X + 1
        Y = B*A
        Z = C
        END
    """
    found = solved(source, tmp_path)
    assert assigned(found.head) == "B Y"
    assert names(found.head.inputs) == "X"
    assert names(found.varied_on_return) == "B C X Y Z"


def test_a_loop_carries_a_derivative_round(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,Y)
        A = 0
        B = 0
        DO 1 I = 1, N
        Y = B
        B = A
        1 A = X
        END
    """
    assert assigned(solved(source, tmp_path).head) == "A B Y B A"


@pytest.mark.parametrize(("last", "inputs"), [(8, ""), (7, "W X")])
def test_an_array_is_no_longer_varied_once_all_of_it_is_overwritten(last, inputs, tmp_path):
    source = f"""
        SUBROUTINE TOP(X,Y)
        DIMENSION W(8)
        W(8) = X
        CALL WIPE(W)
        Y = W(8)
        END
        SUBROUTINE WIPE(V)
        DIMENSION V(8)
        DO 1 I = 1, {last}
        1 V(I) = 0
        END
    """
    assert names(solved(source, tmp_path).head.inputs) == inputs


def test_dummies_tell_variants_apart_and_common_does_not(tmp_path):
    source = """
        SUBROUTINE TOP(X,P,Y)
        COMMON /C/ G
        G = P
        CALL S(X,P,A)
        G = X
        CALL S(X,P,B)
        CALL S(P,X,C)
        Y = A + B + C
        END
        SUBROUTINE S(U,V,W)
        COMMON /C/ G
        W = U*V*G
        END
    """
    found = solved(source, tmp_path)
    assert patterns(found, "S") == ["U W", "V W"]
    assert [name.detail for name in found.head.calls.values()] == [1, 1, 2]


def test_recursion_reaches_a_fixed_point(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,Y)
        CALL S(N,X,1D0,2D0,Y)
        END
        RECURSIVE SUBROUTINE S(N,A,B,C,R)
        IF (N.GT.0) THEN
        CALL S(N-1,C,A,B,R)
        ELSE
        R = C
        END IF
        END
    """
    found = solved(source, tmp_path)
    assert patterns(found, "S") == ["A R", "B R", "C R"]
    assert names(found.head.inputs) == "X"
