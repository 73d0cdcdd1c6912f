"""Tightness, flaws and refusals, against results known in closed form."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.special import expit

from bounds.harness import DOMAINS, Head, assert_inside, codes, write
from odyssey import SourceError
from odyssey.bounding import interpreter
from odyssey.bounding.elementary import FUNCTIONS, function_range
from odyssey.bounding.interval import Interval
from odyssey.bounding.lanes import Lanes


@pytest.fixture
def bounds(tmp_path):
    def run(body, low, high, order=1, units="", **options):
        return Head(write(tmp_path, body, units)).bounds(low, high, order, **options)

    return run


def ends(found, order):
    return [found.derivatives[order].low.item(), found.derivatives[order].high.item()]


@pytest.mark.parametrize("domain", DOMAINS)
def test_rounding_is_outwards(bounds, domain):
    """At one point the bounds are a few roundings wide, and hold the exact rational result."""
    body = "S = 0;DO I = 1,N;S = S + 0.1D0*X(I);END DO;Y(1) = S*X(1)/3 - 1/X(2)"
    for x in np.random.default_rng(0).uniform(-9, 9, (20, 3)):
        found, exact = bounds(body, x, x, domain=domain), [*map(Fraction, x)]
        low, high = ends(found, 0)
        assert low <= Fraction(0.1) * sum(exact) * exact[0] / 3 - 1 / exact[1] <= high < low + 1e-12
        slope = found.derivatives[1][0, 1]
        assert (
            slope.low.item() <= Fraction(0.1) * exact[0] / 3 + exact[1] ** -2 <= slope.high.item()
        )


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="no extended precision")
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if not name.startswith("ERF")])
def test_the_library_is_as_good_as_is_assumed(name):
    function, defined, _ = FUNCTIONS[name]
    random = np.random.default_rng(0)
    x = np.clip(
        random.normal(size=5000) * 10 ** random.uniform(-4, 2, 5000), defined.low, defined.high
    )
    with np.errstate(all="ignore"):
        found, exact = function_range(name, Interval(x, x))[0], function(x.astype(np.longdouble))
    assert ((found.low <= exact) & (exact <= found.high)).all()


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize(("low", "high"), [(0.3, 0.4), (-2, 3), (-30, 50)])
@pytest.mark.parametrize(
    ("formula", "first"),
    [("LOG(1+EXP(X(1)))", 0), ("1/(1+EXP(-X(1)))", 1), ("EXP(X(1))/(EXP(X(1))+1.0)", 1)],
)
def test_softplus_and_sigmoid_are_as_tight_as_primitives(bounds, formula, first, low, high, domain):
    z = np.linspace(low, high, 8001)
    s = expit(z)
    exact = [np.logaddexp(0, z), s, s * (1 - s), s * (1 - s) * (1 - 2 * s)][first:]
    found = bounds(f"Y(1) = {formula}", low, high, 2, domain=domain)
    for order, values in enumerate(exact[:3]):
        assert_inside(found.derivatives[order][0], values.reshape(-1, *[1] * order)[:1], 1e-15)
        expected = pytest.approx([values.min(), values.max()], abs=0.003 * np.ptp(values))
        assert ends(found, order) == expected
    assert found.monotone()[0].all()
    assert found.convex()[0] == [first == 0]


def test_high_orders_of_many_inputs(bounds):
    """More inputs than one run takes. Each derivative of EXP(C.X) is a product of C's times it."""
    for count, order in ((2, 6), (16, 2), (7, 3), (130, 1)):
        c, x = np.arange(1, count + 1) / 64, np.full(count, 0.01)
        found = bounds("S = 0;DO I = 1,N;S = S + I/64D0*X(I);END DO;Y(1) = EXP(S)", x, x, order)
        exact = np.exp([c @ x])
        for derivative in found.derivatives:
            assert np.allclose([derivative.low, derivative.high], exact, rtol=1e-10, atol=0)
            exact = np.multiply.outer(exact, c)


@pytest.mark.parametrize(
    ("body", "box", "value", "slope", "flaws"),
    [
        ("Y(1) = ABS(X(1))", (-1, 2), (0, 2), (-1, 1), {"kink"}),
        ("Y(1) = ABS(X(1))", (0, 2), (0, 2), (1, 1), set()),
        ("Y(1) = MAX(X(1),0D0)", (-1, 2), (0, 2), (0, 1), {"kink"}),
        ("Y(1) = X(1);IF (X(1).GT.0) Y(1) = 3*X(1)+1", (-1, 1), (-1, 4), (1, 3), {"jump"}),
        ("Y(1) = 5;IF (X(1).LT.1) RETURN;Y(1) = LOG(X(1))", (-1, 2), (0, 5), (0, 1), {"jump"}),
        ("K = 1;IF (X(1).GT.0) K = 2;Y(1) = K", (-1, 1), (1, 2), (0, 0), {"jump"}),
        ("Y(1) = X(1);IF (X(1).GT.0) PRINT *,X(1)", (-1, 1), (-1, 1), (1, 1), set()),
        ("IF (X(1).LT.0) STOP;Y(1) = X(1)", (-1, 1), (0, 1), (1, 1), {"jump", "singularity"}),
        ("Y(1) = AINT(X(1))", (0.5, 2.5), (0, 2), (0, 0), {"jump"}),
        ("Y(1) = SQRT(X(1))", (0, 4), (0, 2), (0, math.inf), set()),
        ("Y(1) = X(1)**1.5D0", (0, 4), (0, 8), (0, 3), set()),
        ("Y(1) = LOG(X(1))", (0, 1), (-math.inf, 0), (1, math.inf), {"singularity"}),
        ("Y(1) = 1/X(1)", (-1, 1), (-math.inf, math.inf), None, {"singularity"}),
        ("Y(1) = ATAN(1/X(1))", (-1, 1), (-math.pi / 2, math.pi / 2), None, {"singularity"}),
        ("Y(1) = TANH(X(1))", (-math.inf, math.inf), (-1, 1), (0, 1), set()),
        ("Y(1) = X(1)*(1-X(1))", (0, 1), (0, 0.25), (-1, 1), set()),
        (
            "T = X(1);1 T = T/2;IF (T.GT.1) GO TO 1;Y(1) = T",
            (3, 9),
            None,
            (1 / 16, 1 / 4),
            {"jump"},
        ),
    ],
)
@pytest.mark.parametrize("domain", DOMAINS)
def test_branches_kinks_and_singularities(bounds, body, box, value, slope, flaws, domain):
    found = bounds(body, *box, domain=domain)
    for order, expected in enumerate((value, slope)):
        assert expected is None or ends(found, order) == pytest.approx(expected, abs=1e-3)
    assert codes(found) == flaws
    if flaws - {"kink"}:
        assert found.lipschitz() == math.inf
        assert not np.any(found.monotone())


def test_convexity(bounds):
    bowl = "Y(1) = X(1)**2 + 3*X(1)*X(2) + 3*X(2)**2"  # its diagonal does not dominate
    assert bounds(bowl, [0, 0], [1, 1], 2).convex() == ([True], [False])
    assert bounds("Y(1) = X(1)*X(2)", [0, 0], [1, 1], 2).convex() == ([False], [False])
    assert bounds("Y(1) = X(1)**2 - ABS(X(1))", -1, 1, 2).convex() == ([False], [False])


def test_zonotopes_cancel_and_splitting_tightens(bounds):
    turn = "U = X(1);V = X(2);DO I = 1,40;T = 0.8D0*U-0.6D0*V;V = 0.6D0*U+0.8D0*V;U = T;END DO"
    plain, tight = (bounds(f"{turn};Y(1) = U", [-1, -1], [1, 1], domain=d) for d in DOMAINS)
    assert ends(tight, 0)[1] < 1.5 < 1e5 < ends(plain, 0)[1]
    body = "T = X(1)*X(2);Y(1) = SIN(T)*X(1) - T"
    whole, cut = (np.ptp(ends(bounds(body, [0, 0], [2, 2], split=n), 0)) for n in (1, 16))
    assert cut < 0.85 * whole


@pytest.mark.parametrize(
    ("loop", "is_at_once"),
    [
        ("DO I = 1,N;T = X(I)*X(N+1-I);Y(I) = SIN(T);END DO;Y(1) = T + I", True),
        ("DO I = 1,N;DO J = 1,N;Y(J) = Y(J) - X(I)*(I+2*J) + X(J)**2;END DO;END DO", True),
        ("DO J = 1,N;DO I = 1,N;Y(J) = Y(J) + X(I)/J;END DO;Y(J) = G(Y(J));END DO", True),
        ("DO I = 2,N;Y(I) = Y(I-1) + X(I);END DO", False),
        ("DO I = 1,N;Y(1) = Y(1) + X(I);Y(I) = Y(I)*X(I);END DO", False),
        ("DO I = 1,N;Y(1+I/2) = Y(1+I/2) + X(I);END DO", False),
        ("T = 1;DO I = 1,N;Y(I) = T;T = X(I);END DO", False),
        ("T = 1;DO I = 1,N;T = T + T*X(I);END DO;Y(1) = T", False),
    ],
)
def test_a_loop_runs_at_once_only_if_that_changes_nothing(bounds, monkeypatch, loop, is_at_once):
    x, units, attempt, outcomes = (
        np.arange(1, 5) / 7,
        "FUNCTION G(Z);G = EXP(-Z);END",
        Lanes.attempt,
        [],
    )
    monkeypatch.setattr(Lanes, "attempt", lambda *a: outcomes.append(attempt(*a)) or outcomes[-1])
    found = bounds(loop, x, x, 2, units, m=4)
    assert set(outcomes) == {is_at_once}
    monkeypatch.setattr(interpreter, "STRIP", 1)
    for a, b in zip(found.derivatives, bounds(loop, x, x, 2, units, m=4).derivatives, strict=True):
        assert np.allclose(a.low, b.high, rtol=0, atol=1e-11)


def test_layers_run_at_once_inside_a_loop_that_cannot(bounds, monkeypatch):
    attempt, tries = Lanes.attempt, []
    monkeypatch.setattr(Lanes, "attempt", lambda *a: tries.append(a) or attempt(*a))
    layer = "DO J = 1,M;Z = 0;DO I = 1,N;Z = Z + X(I)*L;END DO;Y(J) = Z;END DO"
    bounds(f"DO L = 1,3;{layer};END DO", np.zeros(4), np.ones(4), domain="interval", m=50)
    assert len(tries) < 20


@pytest.mark.parametrize(
    ("body", "code", "line"),
    [
        ("T = X(1);DO WHILE (T.GT.0);T = T/2;END DO;Y(1) = T", "undecided", 5),
        ("K = X(1);Y(1) = X(K)", "undecided", 5),
        ("Y(1) = T*X(1)", "bad-run", 4),
        ("K = 2;Y(1) = X(K)", "bad-run", 5),
        ("READ *,T;Y(1) = T", "unsupported", 4),
        ("Y(1) = ABS(CMPLX(X(1),1D0))", "unsupported", 4),
        ("Y(1) = GAMMA(X(1))", "unsupported", 4),
        ("CALL ABSENT(X,Y)", "missing-source", 4),
        ("STOP", "stop", 4),
    ],
)
def test_refusals_have_a_line(bounds, body, code, line):
    with pytest.raises(SourceError) as raised:
        bounds(body, 0.5, 2.5, domain="interval")
    assert (raised.value.diagnostic.code, raised.value.diagnostic.position.line) == (code, line)
