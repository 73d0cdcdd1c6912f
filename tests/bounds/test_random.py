"""Sampled derivatives lie inside. ODYSSEY_SEEDS=100:200 runs those seeds for the usual ones."""

from random import Random

import numpy as np
import pytest
from derivatives.programs import M, N, programs, seeds

import odyssey
from bounds.harness import DOMAINS, Head, assert_inside, check_samples, write

pytestmark = pytest.mark.filterwarnings("ignore::odyssey.SourceWarning")

SEEDS = seeds(4)

FORMS = """
    a+b a-b a*b a*b a/b -a a*a a**2 a**3 a**(-2) a**1.5D0 a**b 2**a 1/a a/3 0.3D0*a 1-a a+2
    SQRT(a) EXP(a) LOG(a) LOG10(a) SIN(a) COS(a) TAN(a) ASIN(a) ACOS(a) ATAN(a) SINH(a) COSH(a)
    TANH(a) ASINH(a) ACOSH(a) ATANH(a) ERF(a) ERFC(a) LOG(1+EXP(a)) 1/(1+EXP(-a)) b/(EXP(a)+1)
    ABS(a) MAX(a,b) MIN(a,b,0.5D0) DIM(a,b) SIGN(a,b) MOD(a,b) MODULO(a,0.7D0) AINT(a) ANINT(a)
    DBLE(FLOOR(a)) DBLE(INT(a)/2) HYPOT(a,b) ATAN2(a,b) MERGE(a,b,a.GT.0.3D0.OR.b.LT.0) SCALE(a,2)
""".split()  # noqa: SIM905


def expression(random, variables, depth):
    if depth == 0:
        return random.choice(variables)
    a, b = (expression(random, variables, random.randrange(depth)) for _ in "ab")
    return "".join({"a": f"({a})", "b": f"({b})"}.get(c, c) for c in random.choice(FORMS))


def formulas(random, count):
    """K chooses one. Some are of one variable, and some go through a branch."""
    for k in range(count):
        first, second = (expression(random, ["X(1)", "X(2)"], 2) for _ in "12")
        last = expression(random, random.choice([["T"], ["X(1)"], ["T", "X(1)", "X(2)"]]), 3)
        branch = random.choice(["", "", f"IF (X(1).GT.X(2)) T = {second};"])
        yield f"IF (M.EQ.{k + 1}) THEN;T = {first};{branch}Y(1) = {last};END IF"


@pytest.mark.parametrize("seed", SEEDS[::4])
@pytest.mark.slow
def test_formulas(seed, tmp_path):
    count, random = 100, np.random.default_rng(seed)
    path = write(tmp_path, ";".join(formulas(Random(seed), count)))
    head, model = Head(path), odyssey.load(path, "f", "x", "y")
    for m in range(1, count + 1):
        low = random.uniform(-1.5, 2, 2).round(random.choice([0, 1, 9]))
        high = low + random.choice([0.01, 0.125, 1, 4], 2)
        plain, tight = (head.bounds(low, high, 2, domain, m=m) for domain in DOMAINS)
        for a, b in zip(plain.derivatives, tight.derivatives, strict=True):
            assert_inside(a, np.array(b.low), 0)
            assert_inside(a, np.array(b.high), 0)
        # A value that is NaN on the way may be hidden by MAX or a branch, but not its derivative.
        if not any(d.code == "possible-singularity" for d in tight.diagnostics):
            check_samples(tight, model, low, high, random, 1e-8, m=m)


@pytest.mark.parametrize("seed", SEEDS)
def test_programs(seed, tmp_path):
    """With loops, jumps, calls, aliases, COMMON and EQUIVALENCE."""
    path, random = tmp_path / "top.f", np.random.default_rng(seed)
    text = next(text for text in programs(seed) if "COMPLEX" not in text)  # they have no bounds
    path.write_text(text)
    head, model = Head(path, "top"), odyssey.load(path, "top", "x", "y")
    centre = random.uniform(0.5, 1.5, N)
    for radius, order, domain in ((1e-3, 2, "zonotope"), (0.03, 1, DOMAINS[seed % 2])):
        low, high = centre - radius, centre + radius
        found = head.bounds(low, high, order, domain, n=N, m=M)
        check_samples(found, model, low, high, random, 1e-4 if "=1e-4" in text else 1e-9, n=N, m=M)
