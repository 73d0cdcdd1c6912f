import random

import pytest
from derivatives.harness import Variant, case_of
from harness import CHECKED, FAST, gfortran

from odyssey.emit import emit_units
from odyssey.ir import If
from odyssey.optimise import use_masks, vectorise

from .rewriting import assert_same, program_of, source, statements

TRAPPING = ("-fcheck=bounds", "-finit-real=snan", "-ffpe-trap=zero,invalid,overflow")

# The second trip has A + B = 0, where the slope is not taken.
LIMITER = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),U(100),S(100)
    DO 10 I = 1, N
    10 U(I) = X(I)
    DO 40 K = 1, M-2
    DO 20 I = 2, N-1
    A = U(I) - U(I-1)
    B = U(I+1) - U(I)
    IF (A*B.GT.0) THEN
    S(I) = A*B/(A+B)
    ELSE
    S(I) = 0
    END IF
    20 CONTINUE
    DO 30 I = 2, N-1
    30 U(I) = U(I) + MAX(S(I)/X(I), DBLE(K)/9*X(1))
    40 CONTINUE
    DO 50 I = 1, M
    50 Y(I) = U(I)
    END"""
POINT = "C     X=0.25,0.5,1.5,0.5,0.125\n"


def random_loop(seed):
    rng = random.Random(seed)
    pick = rng.choice

    def term():
        factor = pick(["X(I)", "X(I)", "X(I+1)", "X(I+2)", "1D0/TZ", "X(I)/TZ"])
        return f"{factor}*{pick(['YD(I)', 'YD(I)', 'AD', 'BD', 'SD'])}"

    def statement():
        target = pick(["AD", "AD", "BD", "BD", "XD(I)", "YD(I)", "XD(I+1)", "SD"])
        own = f"T{rng.randrange(10**6)}"
        return pick(
            [f"{target} = {target} + {term()}", f"{target} = {term()}", f"{target} = 0D0"] * 3
            + [f"{own} = {term()}\n{target} = {own}*X(I)", "Y(I) = X(I)"]
        )

    def branch(safe):
        lines = "\n".join(statement() for _ in range(rng.randrange(safe, 3)))
        lines = lines.replace("X(I+2)", "X(I+1)")
        return lines if safe else lines.replace("/TZ", "*TZ")

    choice = pick(["", "BD = BD + MERGE(X(I)/TZ, 0D0, TZ.GT.0)*YD(I)"])
    body = f"IF (TZ.GT.0) THEN\n{branch(1)}\nELSE\n{branch(0)}\nENDIF\n{choice}"
    ending = "XD(I) = XD(I) + AD*X(I+1)\nXD(I-1) = XD(I-1) + BD\nYD(I) = YD(I)*0.5D0"
    return f"DO I = N, 1, -1\nTZ = MAX(X(I), 0D0)\nAD = YD(I)\nBD = 0D0\n{body}\n{ending}\nENDDO"


@pytest.mark.parametrize("flags", [TRAPPING, ("-O2", "-fopenmp-simd")])
def test_random_branches_keep_their_results(flags, tmp_path):
    text = "".join(source(random_loop(seed), f"F{seed}") for seed in range(60))
    before = program_of(text, tmp_path)
    after = {name: vectorise(use_masks(routine)) for name, routine in before.items()}
    assert 15 < sum(not statements(use_masks(routine), If) for routine in before.values()) < 60
    assert_same(before, after, tmp_path, flags)


@pytest.mark.parametrize(
    "body",
    [
        "IF (X(I).GT.0) AD = X(I+1)*SD",  # the element may not exist
        "IF (I.GT.1) AD = X(I)*SD",
        "IF (X(I).GT.0) XD(I) = X(I)*YD(I)",  # another thread may own it
        "IF (X(I).GT.0) SD = SD + X(I)",
        "IF (X(I).GT.0) AD = LOG(X(I))*SD",
        "IF (X(I).GT.0) Y(I) = X(I)\nY(I) = 2*Y(I)",
        "AD = X(K)\nK = K + 1\nIF (X(I).GT.0) AD = X(K)*SD",
        "IF (X(I).GT.0) AD = X(INT(S))*SD\nS = MIN(S, 3D0)\nAD = AD + X(INT(S))",
    ],
)
def test_a_branch_that_protects_something_stays(body, tmp_path):
    text = source(f"K = 1\nAD = 0D0\nDO I = 1, N\n{body}\nYD(I) = AD\nENDDO")
    assert statements(use_masks(program_of(text, tmp_path)["F"]), If)


def test_what_is_not_chosen_cannot_overflow_or_divide_by_zero(tmp_path):
    body = "AD = 0D0\nTB = 1D308*X(I)\nIF (X(I).LT.-2) AD = TB*TB*SD/(TB - 1)\nYD(I) = AD"
    before = program_of(source(f"DO I = 1, N\n{body}\nENDDO"), tmp_path)
    after = {"F": use_masks(before["F"])}
    assert not statements(after["F"], If)
    assert_same(before, after, tmp_path, TRAPPING)


@pytest.mark.parametrize("flags", [(*CHECKED, "-ffpe-trap=zero"), FAST])
def test_a_limiter_has_its_gradient_in_every_backward_mode(flags, tmp_path):
    case = case_of(LIMITER, tmp_path, 5, 5, POINT)
    case.check([*map(Variant, ["cotangent", "covector", "split"])], flags, case.truth())
    assert "IAND" in (tmp_path / "derived.f").read_text()


def test_a_mask_compiles_where_integers_are_wider_than_reals(tmp_path):
    body = "REAL AD, TA\nDO I = 1, N\nAD = 0\nTA = X(I)\nIF (TA.GT.0) AD = TA\nYD(I) = AD\nENDDO"
    (tmp_path / "f.f").write_text(emit_units([use_masks(program_of(source(body), tmp_path)["F"])]))
    assert "IAND" in (tmp_path / "f.f").read_text()
    gfortran(tmp_path, "-c", "-finteger-4-integer-8", "f.f")


def test_a_mask_is_as_wide_as_a_flag_makes_its_real(tmp_path):
    case = case_of(LIMITER, tmp_path, 5, 5, POINT)
    truth, wide = case.truth(), ("-freal-8-real-16",)
    case._compile_original = lambda: gfortran(tmp_path, *wide, "-c", case.path, "-o", "original.o")
    case.check([Variant("cotangent")], wide, truth)
