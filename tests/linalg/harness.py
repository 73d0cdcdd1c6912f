"""Makes one program of many cases, derives it, and holds each result against differences."""

import itertools
import random
import re
from functools import cache
from pathlib import Path

import numpy as np
from harness import FAST, IS_SWEEP, build, fixed_form, gfortran, numbers, program_of, run

from odyssey.driver import Request, generate

from .calls import OPTIONS

TYPES = {"S": "REAL", "D": "DOUBLE PRECISION", "C": "COMPLEX", "Z": "COMPLEX*16"}
_REAL = {"S": "S", "D": "D", "C": "S", "Z": "D"}
_DOUBLE = {"S": "D", "D": "D", "C": "Z", "Z": "Z"}
_SIZES = {"A": 36, "B": 36, "C": 36, "U": 20, "V": 20, "P": 6, "Q": 6}
LINK = ("-llapack", "-lblas")

# Each mode's request, and the statements that put into D what the differences are held against.
_BACK = "DO k = 1, m; yd = 0; yd(k) = 1; xd = 0; x = x0; {}; d(k) = sum(xd*v); END DO"
MODES = {
    "tangent": ({}, "xd = v; call toptl(x, y, xd, d)"),
    "cotangent": ({"mode": "cotangent"}, _BACK.format("call topcl(x, y, xd, yd)")),
    "vector": (
        {"vector": True},
        "xv(1,:) = w; xv(2,:) = v; call toptv(x, y, xv, yv, 2); d = yv(2,:)",
    ),
    "covector": (
        {"mode": "cotangent", "vector": True},
        "xm = 0; ym = 0; forall (k = 1:m) ym(k,k) = 1; call topcv(x, y, xm, ym, m);"
        " d = matmul(xm, v)",
    ),
    "split": (
        {"mode": "cotangent", "split": True},
        "call topfw(x, y); " + _BACK.format("call topbw(x, y, xd, yd)"),
    ),
    "reuse": (
        {"reuse": True},
        "call topts(x, y); xd = w; call toptf(x, y, xd, d); xd = v; call toptf(x, y, xd, d)",
    ),
    "order 2": (
        {"order": 2},
        "x2 = 0; x2(1,:) = v; x2(2,:) = w; call topt2(x, y, x2, y2); d = y2(3,:)",
    ),
    "hessian": (
        {"mode": "cotangent", "order": 2},
        "DO k = 1, m; yd = 0; yd(k) = 1; xd = 0; xe = 0; ye = 0; x = x0; xt = w;"
        " call topc2(x, y, xt, yt, xd, yd, xe, ye); d(k) = sum(xe*v); END DO",
    ),
}
MODES["order 3"] = (
    {"order": 3},
    "x3 = 0; x3(1,:) = v; x3(2,:) = w; x3(4,:) = v; call topt3(x, y, x3, y3); d = y3(7,:)",
)
_DRIVER = """program main
  integer, parameter :: n = 3, m = {m}
  double precision :: x0(n) = [0.3d0, 0.7d0, 1.1d0], v(n) = [0.8d0, -0.5d0, 0.3d0], h = {step}
  double precision :: w(n) = [-0.2d0, 0.6d0, 0.9d0], x(n), y(m), d(m), xd(n), yd(m)
  double precision :: xm(m,n), ym(m,m), x2(3,n), y2(3,m), xe(n), ye(m), xt(n), yt(m)
  double precision :: xv(2,n), yv(2,m), x3(7,n), y3(7,m)
  x = x0
  {body}
  print '(es30.20e3)', d, y
end
"""
# For each order: central differences along V, W and V again; their step; and their accuracy.
_DIFFERENCES = {
    1: ("call top(x0 + h*v, d); call top(x0 - h*v, y); d = (d - y)/(2*h)", "1d-6", 1e-6),
    2: (
        "d = 0; DO i = -1, 1, 2; DO j = -1, 1, 2; call top(x0 + h*(i*v + j*w), y);"
        " d = d + i*j*y/(2*h)**2; END DO; END DO",
        "1d-4",
        2e-4,
    ),
    3: (
        "d = 0; DO i = -1, 1, 2; DO j = -1, 1, 2; DO k = -1, 1, 2;"
        " call top(x0 + h*((i + k)*v + j*w), y); d = d + i*j*k*y/(2*h)**3; END DO; END DO; END DO",
        "1d-3",
        2e-3,
    ),
}


@cache
def libraries():
    """A shell command for each library on this machine, that makes a program load it."""
    folder = Path(gfortran(".", "-print-file-name=liblapack.so").strip()).parent.resolve()
    places = {"reference": ("blas", "lapack"), "openblas": ("openblas-serial",)}
    found = {
        name: "export LD_LIBRARY_PATH=" + ":".join(str(folder / part) for part in parts)
        for name, parts in places.items()
        if all((folder / part).is_dir() for part in parts)
    }
    return found or {"system": ""}


def expanded(template, precision, most=None, seed=0):
    """The case for each choice of its options, or for a random few."""
    is_complex = precision in "CZ"
    if template.startswith("d:" if is_complex else "z:"):
        return []
    keys = [*dict.fromkeys(re.findall(r"<(\w+)>", template))]
    choices = [*itertools.product(*(OPTIONS[key] for key in keys))]
    random.Random(f"{seed}{precision}{template}").shuffle(choices)
    texts = []
    for choice in choices[:most]:
        text = re.sub(r"^[dz]: ", "", template)
        for key, value in zip(keys, choice, strict=True):
            text = text.replace(f"<{key}>", value)
        texts.append(re.sub(r"\{([^|]*)\|([^}]*)\}", r"\2" if is_complex else r"\1", text))
    return [(text, precision) for text in dict.fromkeys(texts)]


def _spelt(text, precision):
    text = re.sub(r"\[(.*?)\|(.*?)\]", r"\1" if precision in "SC" else r"\2", text)
    text = text.replace("#", _REAL[precision]).replace("?", precision)
    return text.replace("CS", "ZD") if precision == "Z" else text


def _statement(text):
    if boost := re.fullmatch(r"\+(\w)\((\d+),(\d+)\)", text):
        name, first, step = boost[1], int(boost[2]), int(boost[3])
        places = dict.fromkeys(first - 1 + k * step for k in range(3))
        refs = (
            f"P({k + 1})" if name == "P" else f"{name}({k % 6 + 1},{k // 6 + 1})" for k in places
        )
        return "\n".join(f"{ref} = 4 + DBLE({ref})" for ref in refs)
    return f"CALL {text}" if re.fullmatch(r"\w{4,}\([^=]*\)", text) else text


def _routine(number, text, precision, chance):
    """The variables that the case names depend on X, and those that it lists go into Y.

    With `chance`, only some of each do.
    """
    code, _, outputs = _spelt(text, precision).rpartition(" > ")
    real, used = _REAL[precision], set(re.findall(r"\w+", f"{code} {outputs}"))
    lines = [
        f"SUBROUTINE CASE{number}(X,Y,K0,K1)",
        "DIMENSION X(3),X0(3),IP(12),IW(200)",
        "LOGICAL LSAME",
        f"{TYPES[precision]} A(6,6),B(6,6),C(6,6),U(20),V(20),AL,BE,F,WK(2000),ZERO,ONE",
        f"{TYPES[real]} P(6),Q(6),RW(500),RA,RB,RONE",
        "PARAMETER (LD=6,LW=2000,ZERO=0,ONE=1,RONE=1)",
    ]
    for name in sorted(used):
        if re.fullmatch(r"\w+(NRM2|ASUM|CABS1|LAN\w\w|LAMCH|DOT[UC]?)", name):
            letter = precision if "DOT" in name else real
            lines.append(f"{TYPES['D' if name == 'DSDOT' else letter]} {name}")
    lines += ["X0(1) = 0.3D0", "X0(2) = 0.7D0", "X0(3) = 1.1D0"]
    if "RUBBISH" in used:
        lines.append("RUBBISH = K0/DBLE(K0)")
    for seed, name in enumerate([*_SIZES, "AL", "BE", "F", "RA", "RB"], 1):
        if name in used:
            point = "X0" if chance and chance.random() < 0.4 else "X"
            letter, size = real if name[0] in "PQR" else precision, _SIZES.get(name)
            array = name if size else "RW" if letter == real else "WK"
            lines.append(f"CALL FILL{letter}({point},{seed},{size or 1},{array})")
            lines += [] if size else [f"{name} = {array}(1)"]
    lines += [*(_statement(part.strip()) for part in code.split(";")), "Y = 0"]
    for name in [chance.choice(outputs.split())] if chance else outputs.split():
        letter = real if name[0] in "PQR" else precision
        if name in _SIZES:
            lines.append(f"CALL TOTAL{letter}({_SIZES[name]},{name},Y)")
        else:
            lines.append(f"Y = Y + DBLE((0.6D0,0.8D0)*{name}*(1 + {name}/4))")
    return "\n".join([*lines, "END\n"])


def _helpers(letter):
    imaginary = " + (0,1)*COS(ANGLE**2)*X(2)" * (letter in "CZ")
    return f"""
        SUBROUTINE FILL{letter}(X,ISEED,N,A)
        {TYPES[letter]} A(N)
        DIMENSION X(3)
        DO I = 1, N
        ANGLE = MOD(I*I*37 + ISEED*101 + I*ISEED*13, 97)/7D0
        A(I) = SIN(ANGLE + X(MOD(I,3)+1)/4){imaginary}
        END DO
        END
        SUBROUTINE TOTAL{letter}(N,A,Y)
        {TYPES[letter]} A(N)
        DO I = 1, N
        Y = Y + DBLE(DCMPLX(COS(I*1D0),SIN(I*2D0))*A(I)*(1 + A(I)/8))
        END DO
        END
    """


def source(cases, is_partial=False):
    calls = [f"CALL CASE{k}(X,Y({k}),K0,K0+1)" for k in range(1, len(cases) + 1)]
    head = f"SUBROUTINE TOP(X,Y)\nDIMENSION X(3),Y({len(cases)})\nK0 = X(1)/99"
    chance = random.Random(len(cases)) if is_partial else None
    routines = (_routine(k, *case, chance) for k, case in enumerate(cases, 1))
    letters = sorted({letter for _, precision in cases for letter in (precision, _REAL[precision])})
    return "\n".join([head, *calls, "END", *routines, *map(_helpers, letters)])


def _compiled(folder, count, body, files, step="0"):
    (folder / "main.f90").write_text(_DRIVER.format(m=count, body=body, step=step))
    flags = "-finit-real=nan", "-ffree-line-length-none", *(FAST if IS_SWEEP else ())
    build(folder, *flags, "main.f90", *files, *LINK)


def _results(folder):
    """With each library, the derivatives and the values."""
    printed = {name: numbers(run(folder, before=how)) for name, how in libraries().items()}
    return {name: np.reshape(each, (2, -1)) for name, each in printed.items()}


class Cases:
    """`more` has routines that the cases call. In a partial program, some variables are passive."""

    def __init__(self, cases, folder, more="", is_partial=False):
        self.cases, self.folder, self.truths = cases, folder, {}
        twins = [(text, _DOUBLE[precision]) for text, precision in cases]
        (folder / "twins.f").write_text(fixed_form(source(twins, is_partial) + more))
        self.program = program_of(source(cases, is_partial) + more, folder)
        gfortran(folder, "-c", "-w", "-fallow-argument-mismatch", "twins.f", "original.f")

    def build(self, mode, **more):
        """Returns the generated text."""
        options, body = MODES[mode]
        files = generate(self.program, Request("TOP", ("X",), ("Y",), **options, **more)).files
        (self.folder / "derived.f").write_text(text := [*files.values()][-1])
        _compiled(self.folder, len(self.cases), body, ["derived.f", "original.o"])
        return text

    def faults(self, mode, **more):
        """What is wrong, in words. The truth for single precision is that of the double."""
        body, step, accuracy = _DIFFERENCES[order := MODES[mode][0].get("order", 1)]
        if order not in self.truths:
            _compiled(self.folder, len(self.cases), body, ["twins.o"], step)
            self.truths[order] = _results(self.folder)
        self.text = self.build(mode, **more)
        is_single, found = np.array([precision in "SC" for _, precision in self.cases]), []
        for library, (got, value) in _results(self.folder).items():
            truth, true_value = self.truths[order][library]
            is_near = abs(got - truth) <= np.where(is_single, 3e-3, accuracy) * (1 + abs(truth))
            # An eigenvector may have the other sign in single precision.
            is_flipped = is_single & (abs(value - true_value) > 0.01)
            assert is_flipped.sum() <= len(self.cases) // 2 or IS_SWEEP
            for k in np.flatnonzero(~is_near & ~is_flipped):
                found.append(f"{mode}, {library}: {self.cases[k]}: {got[k]:.8g} for {truth[k]:.8g}")
        return found
