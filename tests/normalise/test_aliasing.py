"""Shared storage: through arguments, past the end of an array, and in array bounds."""

import random
import re

import pytest
from harness import program_of

from odyssey.analysis.owner import Analyses
from odyssey.diagnostics import SourceError
from odyssey.driver.facts import hazards
from odyssey.ir import Call, Do, If
from odyssey.ir.traverse import calls, symbols, walk

from .harness import SAMPLES, codes, normalised_of, run_normalised, same_results

TOP = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"
COPY = "DO I = 1, N\nY(I) = X(I)\nEND DO\n"
SQUASH = """
    SUBROUTINE SQUASH(A,B,N)
    DIMENSION A(N),B(N)
    DO I = 1, N
    B(I) = SIN(A(I)) + B(I)/2
    END DO
    END
"""


def clones(normalised, name):
    return [routine for routine in normalised.program.values() if routine.copy_of == name]


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("hazards/aliase", {"aliased-arguments"}),
        ("hazards/comarg", {"aliased-arguments"}),
        ("hazards/shift", {"aliased-arguments"}),
        ("hazards/spill", {"implicit-aliasing"}),
        ("hazards/apart", set()),
        ("reported/aliasr", set()),
        ("reported/worksp", set()),
    ],
)
def test_samples(sample, expected, tmp_path):
    path = SAMPLES / f"{sample}.f"
    n, m = map(int, re.search(r"N=(\d+) M=(\d+)", path.read_text()).groups())
    normalised = same_results(path, tmp_path, path.stem.upper(), n, m)
    assert set(codes(normalised)) == expected
    assert {
        found.code for found in hazards(Analyses(program_of(path, tmp_path, head="")))
    } == expected


def test_identical_arguments_become_one_dummy(tmp_path):
    normalised = normalised_of(f"{TOP}CALL SQUASH(Y,Y(1),N)\nEND{SQUASH}", tmp_path)
    (clone,) = clones(normalised, "SQUASH")
    assert [dummy.name for dummy in clone.dummies] == ["A", "N"]
    (warning,) = normalised.findings.all()
    assert "does overlap" in warning.message
    assert (warning.position.line, warning.chain) == (4, ("TOP", "SQUASH"))


def test_an_offset_that_is_not_known_may_overlap(tmp_path):
    source = f"{TOP}{COPY}K = X(2)*5\nCALL SQUASH(Y,Y(K),3)\nEND{SQUASH}"
    (warning,) = same_results(source, tmp_path).findings.all()
    assert "may overlap" in warning.message


def test_small_read_only_arguments_are_copied(tmp_path):
    source = f"""{TOP}
        DIMENSION Q(2,2)
        DATA ONE /1D0/
        DO I = 1, 2
        Q(1,I) = X(I)
        Q(2,I) = X(I+2)
        END DO
        K = X(1)*4
        CALL FLUX(Q(1,K),Q(1,N/4),X(K),X(1),Y(1))
        CALL FLUX(X,Q,ONE,ONE,Y(2))
        END
        SUBROUTINE FLUX(P,Q,S,T,F)
        DIMENSION P(2),Q(2)
        F = P(1)*Q(2)*S + P(2)*Q(1)*T*T
        END"""
    normalised = same_results(source, tmp_path)
    assert list(normalised.program) == ["TOP", "FLUX"]
    assert codes(normalised) == []
    passed = [[a.symbol.name for a in call.args] for call in calls(normalised.program["TOP"].body)]
    assert passed == [["Q", "Q", "X", "T", "Y"], ["X", "Q", "ONE", "ONE", "Y"]]
    first = next(calls(normalised.program["TOP"].body))
    assert first.args[0].symbol is not first.args[1].symbol


PROGRAMS = {
    "matrices whose bounds change, scalars and I/O": f"""
        {COPY}
        L = 2
        CALL MIX(Y,L,Y(2),Y(3))
        END
        SUBROUTINE MIX(A,L,B,S)
        DIMENSION A(0:L-1,L),B(L)
        L = 7
        A(1,2) = A(0,2)*B(1) + S
        S = S*A(1,1)
        B(2) = B(2) + A(0,2)
        PRINT *, A, (B, I = 1, 2), S
        END""",
    "equivalence": f"""
        DIMENSION A(4),B(2,2)
        EQUIVALENCE (A(2),B(1,1))
        DO I = 1, 4
        A(I) = X(I)
        END DO
        B(2,2) = 1
        CALL SQUASH(A,B,4)
        CALL SQUASH(B,Y,4)
        END{SQUASH}""",
    "common that is cut differently, two calls down": """
        COMMON /C/ K,A(2,2),S
        DO I = 1, 2
        A(1,I) = X(I)
        A(2,I) = X(I+2)
        END DO
        CALL RELAY(A(1,N/2),A(2,1))
        Y(1) = A(1,1) + A(2,1)*A(1,2)*A(2,2)
        END
        SUBROUTINE RELAY(V,T)
        DIMENSION V(2)
        T = T*V(1)
        CALL DEEP(V)
        V(1) = V(1) + T
        END
        SUBROUTINE DEEP(V)
        DIMENSION V(2)
        COMMON /C/ K,P,Q(2),R
        V(2) = R*Q(2)
        Q(1) = R + V(1)
        Q(2) = V(2)*Q(1)
        P = V(1)
        END""",
    "integers as counters and bounds": """
        DIMENSION K(3)
        K(2) = 2
        CALL COUNT(K,K(N/2),K(2),X,Y)
        L = 2
        CALL TWICE(L,L,X,Y(2))
        Y(3) = K(2) + 10*L
        END
        SUBROUTINE COUNT(K,I,L,A,S)
        DIMENSION K(3),A(L,2)
        DO I = 1, 2
        S = S + A(K(2),2)*L
        END DO
        END
        SUBROUTINE TWICE(I,L,A,S)
        DIMENSION A(L,2)
        I = 1
        S = A(L,2)
        END""",
    "recursion on sections": f"""
        {COPY}
        CALL HALVE(Y,Y(2),3)
        END
        RECURSIVE SUBROUTINE HALVE(A,B,K)
        DIMENSION A(*),B(*)
        IF (K.EQ.0) RETURN
        B(1) = B(1)*A(1) + A(2)
        CALL HALVE(B,A(2),K/2)
        A(1) = A(1) + B(1)
        END""",
    "complex storage as reals": f"""
        COMPLEX*16 Z(3)
        DO I = 1, 3
        Z(I) = DCMPLX(X(I),X(I+1))
        END DO
        CALL SQUASH(Z,Z(N/2),4)
        CALL SQUASH(Z(2),Y,4)
        END{SQUASH}""",
    "a function's result and a scalar that heads an array": f"""
        COMMON /C/ S
        S = X(1)
        S = F(S,X(2),X(N/2))
        Y(1) = S
        END
        FUNCTION F(A,P,Q)
        DIMENSION W(2)
        COMMON /C/ S
        F = 2
        S = S*A
        W(1) = 0
        W(2) = 0
        CALL SQUASH(Q,W,2)
        F = F*A*P + W(2)
        END{SQUASH}""",
    "subscripts that run past a member": """
        COMMON /C/ A(2),B(2),C(1),D(2)
        DO I = 1, 4
        A(I) = X(I)
        END DO
        DO I = 1, N - 1
        C(I) = X(I)*B(2)
        END DO
        Y(1) = B(1)*D(2) + B(0)
        END""",
    "scalars that are set as one array": f"""
        COMMON /C/ P,Q,R
        P = 1
        Q = 2
        R = 3
        CALL SQUASH(X,P,3)
        Y(1) = P + Q*R
        END{SQUASH}""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_meaning_is_kept(name, tmp_path):
    found = codes(same_results(TOP + PROGRAMS[name], tmp_path))
    assert "aliased-arguments" in found or "implicit-aliasing" in found


def test_a_merged_dummy_in_a_namelist_is_refused(tmp_path):
    source = f"""{TOP}CALL SHOW(Y,Y(N))
        END
        SUBROUTINE SHOW(A,B)
        DIMENSION A(4)
        NAMELIST /G/ A,B
        READ (*,G)
        END"""
    with pytest.raises(SourceError, match="NAMELIST"):
        normalised_of(source, tmp_path)


def test_an_overrun_at_run_time_is_tested_once_and_stops(tmp_path):
    source = f"""{TOP}
        COMMON /C/ A(4),B(40)
        DO J = 1, 2
        DO K = 1, 2
        CALL SQUASH(X,A,N)
        END DO
        END DO
        Y(1) = A(1) + B(1)
        END{SQUASH}"""
    normalised = same_results(source, tmp_path)
    assert codes(normalised) == []
    loop = next(s for s in walk(normalised.program["TOP"].body) if isinstance(s, Do))
    assert not [s for s in walk([loop]) if isinstance(s, If)]
    run = run_normalised(normalised, tmp_path, n=5)
    assert run.returncode != 0
    assert "SQUASH runs past the end of A" in run.stdout + run.stderr


def test_a_callee_that_only_might_overrun_is_not_stopped(tmp_path):
    source = f"""{TOP}
        COMMON /C/ A(2),B(4)
        CALL SOME(X,A,N)
        Y(1) = A(2) + B(1)
        END
        SUBROUTINE SOME(X,A,N)
        DIMENSION X(N),A(*)
        DO I = 1, N
        IF (X(I).LT.0.6D0) A(I) = X(I)
        END DO
        END"""
    assert codes(same_results(source, tmp_path)) == []


def test_what_a_routine_without_source_may_write_is_not_copied(tmp_path):
    source = f"""{TOP}CALL WRAP(Y(1),Y(1),N,N)
        END
        SUBROUTINE WRAP(A,B,K,L)
        CALL LIBRARY(A,B,K,L)
        END"""
    normalised = normalised_of(source, tmp_path)
    (clone,) = clones(normalised, "WRAP")
    assert [dummy.name for dummy in clone.dummies] == ["A", "K", "L"]
    assert codes(normalised) == []


def test_bounds_from_changing_common_become_arguments(tmp_path):
    source = f"""{TOP}
        CALL SET(2)
        CALL USE(X,Y(1))
        END
        SUBROUTINE SET(K)
        COMMON /DIMS/ LL(2)
        LL(2) = K
        END
        SUBROUTINE USE(A,S)
        COMMON /DIMS/ L0,L
        DIMENSION A(L,*),W(L)
        CALL SET(1)
        W(2) = A(2,2)
        S = W(2)*L
        END"""
    use = same_results(source, tmp_path).program["USE"]
    assert list(symbols(use.dummies[0].shape[0])) == [use.dummies[2]]
    assert [type(statement) for statement in walk(use.body)].count(Call) == 1


def random_program(rng):
    """Four levels of routines, which hand each other pieces of their arguments and of COMMON."""

    def piece():
        name = rng.choice("ABG")
        start = rng.choice(["1", "2", "K", "3-K"])
        return f"B({start},1)" if name == "B" else f"{name}({start})"

    def scalar():
        return rng.choice(["S", "T", "H", piece(), piece()])

    text = f"""{TOP}COMMON /C/ G(12),H
        DIMENSION W(12)
        DO I = 1, 12
        G(I) = X(1)*I
        W(I) = X(2)/I
        END DO
        H = X(3)
        CALL R0(W,{rng.choice(["W", "W(2)", "G"])},H,W(3),N/2,2)
        PRINT *, G, H, W
        END"""
    for level in range(4):
        text += f"""
            SUBROUTINE R{level}(A,B,S,T,K,L)
            DIMENSION A(*),B(L,*)
            COMMON /C/ G(12),H"""
        for _ in range(4):
            if level < 3 and rng.random() < 0.5:
                arguments = f"{piece()},{piece()},{scalar()},{scalar()},3-K,L"
                text += f"\nCALL R{level + 1}({arguments})"
            else:
                target = rng.choice([scalar(), "B(K,2)"])
                text += f"\n{target} = SIN({scalar()}) + {scalar()}/2 + B(1,2)/4"
        text += "\nEND"
    return text


@pytest.mark.parametrize("seed", range(6))
def test_random_aliasing(seed, tmp_path):
    normalised = same_results(random_program(random.Random(seed)), tmp_path)
    assert not [
        found for found in hazards(Analyses(normalised.program)) if " does " in found.message
    ]
