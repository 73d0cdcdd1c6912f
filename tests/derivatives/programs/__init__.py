"""Seeded random programs: they end, stay within their arrays and read nothing that is unset.

Every vector has N elements and every matrix N by N, wherever they lie, and every integer variable
is between 1 and N. Each seed draws its own few kinds of statement, so that some programs are all
jumps and others all loops that the optimisations recognise.

With `legacy` they also have files, values far from 1, and subscripts that leave their bounds
(never their storage). With `single` they compute in REAL, from inputs far from 1.
"""

import os
import re
from dataclasses import dataclass
from random import Random

import pytest
from harness import fixed_form

from derivatives.programs.idioms import IDIOMS, Idioms
from derivatives.programs.scope import M, N
from derivatives.programs.statements import STATEMENTS


@dataclass(frozen=True)
class Callee:
    name: str
    kind: str  # one of KINDS
    starts_below: bool = False  # it takes U(0) of a dummy U(*)


def seeds(count):
    """The first so many, unless ODYSSEY_SEEDS=1000:1500 names others. Most count as slow."""
    chosen = range(*map(int, os.environ.get("ODYSSEY_SEEDS", f"0:{count}").split(":")))
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed % 4 != 0)) for seed in chosen]


def programs(seed, legacy=False, single=False):
    """The seed's program, and others to take its place if it does not suit a test."""
    return (program(seed + 1_000_000 * attempt, legacy, single) for attempt in range(20))


def program(seed, legacy, single):
    """Fixed-form text, with the settings that harness.Case reads."""
    random = Random(seed)
    kinds = [STATEMENTS[name] for name in random.sample(sorted(STATEMENTS), random.randint(2, 6))]
    shares = FEATURES | (LEGACY_FEATURES if legacy else {})
    features = {name for name, share in shares.items() if random.random() < share}
    kinds += [kind for name, kind in IDIOMS.items() if name in features]
    callees, units = [], []
    for letter in "ABC"[: random.choice([0, 1, 1, 2, 3])]:
        kind = random.choice(KINDS)
        callee = Callee(f"SUB{letter}", kind, "below" in features and random.random() < 0.5)
        units = Routine(random, kinds, features, callees).as_callee(callee) + units
        callees = [*callees, callee]
    units = Routine(random, kinds, features, callees).as_head() + units
    # In REAL throughout, rounding alone passes 1e-4 in about one program of a hundred.
    tolerance = "1e-3" if single else "1e-4" if "single" in features else "1e-9"
    text = "\n".join(units)
    text = in_single(text, random.choice(["1E25", "1E-25"])) if single else fixed_form(text)
    return f"C     N={N} M={M}\nC     TOL={tolerance}\n{text}"


def in_single(text, scale):
    """Under a head in double precision, which scales the inputs up and the outputs back."""
    for pattern, new in ("1D200", "1E25"), (r"(?<=\d)D(?=-?\d)", "E"), (r"(?<=COMPLEX)\*16", ""):
        text = re.sub(pattern, new, text)
    text = re.sub(r"\bD(CMPLX|CONJG)", r"\1", text).replace("DIMAG", "AIMAG")
    text = text.replace("DBLE", "REAL").replace("SUBROUTINE TOP", "SUBROUTINE MODEL")
    head = f"""
        SUBROUTINE TOP(N,X,M,Y)
        DIMENSION X(N),Y(M)
        REAL U({N}),V({M})
        DO 1 I = 1,N
        1 U(I) = X(I)*{scale}
        CALL SCALED(N,U,M,V)
        DO 2 I = 1,M
        2 Y(I) = DBLE(V(I))*{scale}
        END
    """
    scaled = f"""
        SUBROUTINE SCALED(N,U,M,V)
        DIMENSION U(N),V(M),X({N})
        DO 1 I = 1,N
        X(I) = U(I)/{scale}
        1 V(I) = 0
        CALL MODEL(N,X,M,V)
        DO 2 I = 1,M
        2 V(I) = V(I)/{scale}
        END
    """
    return fixed_form(head) + fixed_form(scaled + text, double=False)


# Of callees. "short" can be inlined and "reader" writes no array; the last two take only scalars.
KINDS = [*["subroutine"] * 3, "alternate", "function", *["short", "reader"] * 2, "scalar", "pure"]
FEATURES = {
    "alias": 0.4,
    "common": 0.4,
    "complex": 0.15,
    "equivalence": 0.15,
    "indirect": 0.5,
    "input": 0.2,  # the head overwrites X
    "matrix": 0.4,
    "output": 0.15,
    "recursion": 0.12,
    "save": 0.2,
    "single": 0.08,
    "work": 0.4,
}


LEGACY_FEATURES = {
    "legacy": 1,
    "below": 0.15,
    "collapsed": 0.3,
    "far from one": 0.35,
    "file": 0.15,
    "inquiry": 0.3,
    "neighbour": 0.3,
    "short bounds": 0.4,  # A(2) for A(*)
}


class Routine(Idioms):
    def first_values(self, body, source):
        """The declarations and first values of the local variables that the body mentions."""
        names = set(re.findall(r"[A-Z]\w*", " ".join(body)))
        names |= {"Q"} if names & {"E", "ES"} else set()
        starts, elements = ["K = 2", "L = N-2"], []
        for name in filter(names.__contains__, self.locals):
            for place in self.locals[name].split():
                value = self.pick([self.constant(), *[f"{self.constant()}*{source}"] * 3])
                if "I2" in place:
                    row = f"{place} = {value} + 0.03D0*I2".replace("#", "I1")
                    elements += ["DO I2 = 1,N", row, "END DO"]
                elif "#" in place:
                    elements.append(f"{place} = {value}".replace("#", "I1"))
                else:
                    starts.append(f"{place} = {value}".replace("#", "2"))
        elements += ["IP(I1) = MOD(I1*I1,N)+1"] * ("IP" in names)
        declared = [text for name, text in self.declarations.items() if name in names]
        loop = ["DO I1 = 1,N", *elements, "END DO"] if elements else []
        return declared + self.common, starts + loop

    def as_callee(self, callee):
        if callee.kind in ("pure", "scalar"):
            return self.as_small(callee)
        self.scalars += ["P", "P"]
        lower = 0 if callee.starts_below else self.pick([1, 1, 1, 0])
        self.vectors += ["U(#)" if lower else "U(#-1)"] * 3
        self.inputs, self.read_only = ["V(#)"], ["C"]
        self.integers.append("KD")
        sizes = [self.pick(["N", "*", "11"]) for _ in "uv"]
        sizes[0] = sizes[0] if lower else self.pick(["0:N-1", "0:*"])
        if "short bounds" in self.features:
            sizes[0] = self.pick(["1", "2", "N/2", "N"] if lower else ["0:1", "0:N/2"])
            sizes[1] = self.pick(["1", "2", "N-3", "*"])
        sizes[0] = "*" if callee.starts_below else sizes[0]
        for name, size in zip("UV", sizes, strict=True):
            self.lengths += [f"SIZE({name})", f"UBOUND({name},1)"] * (size in ("N", "11"))
        dummies, shapes = "P,C,N,U,V,KD", "DIMENSION U({}),V({})".format(*sizes)
        if self.matrices:
            dummies, shapes = f"{dummies},H,LD", f"{shapes},H(LD,{self.pick('N*')})"
            self.matrices.append("H")
            self.vectors += ["H(#+LD,2)"] * ("collapsed" in self.features)
        header, result, saving = f"SUBROUTINE {callee.name}({dummies})", [], []
        self.exits = ["RETURN"] * self.chance(0.3)
        if callee.kind == "alternate":
            header, self.exits = f"SUBROUTINE {callee.name}({dummies},*)", ["RETURN 1"]
        if callee.kind == "function":
            header, self.exits = f"FUNCTION {callee.name}({dummies})", []
            result = [f"{callee.name} = {self.value()}"]
        if "save" in self.features:  # the state is reset at each call of the head
            self.scalars.append("OLD")
            saving = ["COMMON /CALLS/ NCALL", "SAVE OLD,LAST", "DATA LAST /0/"]
            saving += ["IF (LAST.NE.NCALL) OLD = 0.3D0", "LAST = NCALL"]
        self.budget = 4
        special = {"short": self.short, "reader": self.reader}
        body = special.get(callee.kind, lambda: self.body(self.random.randint(1, 3)))()
        if "recursion" in self.features and callee.kind == "subroutine":
            header, self.callees = f"RECURSIVE {header}", [callee]
            saving.insert(0, f"COMMON /D{callee.name}/ N{callee.name}")
            depth = f"N{callee.name}"
            again = [f"{depth} = {depth}+1", *self.call(), f"{depth} = {depth}-1"]
            body += [f"IF ({depth}.LT.2) THEN", *again, "END IF", *self.assignment()]
        body += [f"P = {self.value()}"] * self.chance(0.7) + result
        declared, starts = self.first_values(body, "V(#)")
        return [header, shapes, *declared, *saving, *starts, *body, "END"]

    def _without_local_arrays(self):
        def is_shared(template):
            return template[0] in "CHUV"

        self.vectors, self.matrices = (
            [*filter(is_shared, a)] for a in (self.vectors, self.matrices)
        )
        self.scalars = [name for name in self.scalars if name != "ES"]
        self.callees, self.features = [], self.features - {"indirect"}

    def short(self):
        self._without_local_arrays()
        self.declarations["D"] = "DIMENSION D(3)"
        gather = self.loop(lambda: [f"D(I1) = {self.value()}"], ["1,3"])
        self.read_only += ["D(1)", "D(3)"]
        return gather + self.loop(self.assignment, ["1,2", "3,1,-1"]) + self.body(1)

    def reader(self):
        self._without_local_arrays()
        return self.loop(lambda: [f"P = P/2 + SIN({self.element('V(#)')}*{self.value()})/2"])

    def as_small(self, callee):
        self.callees, self.counters = [], []
        first, second = (self.value(lambda: self.pick("PC")) for _ in "12")
        name = callee.name if callee.kind == "pure" else "P"
        word = "FUNCTION" if callee.kind == "pure" else "SUBROUTINE"
        more = ["IF (C.GT.0.4321D0) RETURN", f"{name} = {name}*SIN({second})"] * self.chance(0.5)
        body = [re.sub(r"\bIP\(K\)|\b(N|K|L|KC)\b", "3", s) for s in [f"{name} = {first}", *more]]
        return [f"{word} {callee.name}(P,C)", *body, "END"]

    def as_head(self):
        self.inputs = ["X(#)"]
        self.vectors += ["X(#)"] * ("input" in self.features) + ["Y(#)"] * self.chance(0.5)
        self.budget = 9
        body = self.body(self.random.randint(2, 4))
        for idiom in filter(self.kinds.__contains__, IDIOMS.values()):
            body = self.pick([body + idiom(self), idiom(self) + body])
        for callee in self.callees[-1:]:
            while callee.name not in "".join(body):
                body += self.pick(
                    [self.call, lambda: self.loop(self.call), self.time_steps, self.rereading]
                )()
        body += self.results(" ".join(body))
        declared, starts = self.first_values(body, self.pick(["X(#)", "X(#)", "X(3)"]))
        if "save" in self.features:
            declared += ["COMMON /CALLS/ NCALL"]
            starts += ["NCALL = NCALL+1"]
        setter = []
        if "common" in self.features:
            starts.append("CALL START(X)")
            setter = ["SUBROUTINE START(X)", "DIMENSION X(*)", "COMMON /BLOCK/ C(24),KC"]
            setter += ["DO I = 1,24", "C(I) = 0.0413D0*I", "END DO", "KC = 4"]
            setter += [f"C({self.random.randint(1, 24)}) = X({i})" for i in (1, 3)] + ["END"]
        size = "N" if "input" in self.features else self.pick("N*")
        size = "2" if size == "*" and "short bounds" in self.features else size
        header = ["SUBROUTINE TOP(N,X,M,Y)", f"DIMENSION X({size}),Y(M)"]
        return [*header, *declared, *starts, *body, "END", *setter]

    def results(self, body):
        """Y takes in most of what the body mentions; linearly, so that loops can be fused."""
        wrap = self.pick(["{}", "{}", "SIN({})"])
        lines = []
        for place in dict.fromkeys(self.scalars + self.vectors + ["G(#,3)"] * bool(self.matrices)):
            name = place.split("(")[0]
            is_used = re.search(rf"\b{name}\b", body) or name.startswith("C")
            if name in "XY" or not is_used or self.chance(0.6 if name == "T" else 0.25):
                continue
            term = f"{self.constant()}*{wrap.format(place.replace('#', 'I1'))}"
            y = f"Y({'I1' if '#' in place else self.random.randint(1, M)})"
            add = f"{y} = {y} + {term}"
            lines += ["DO I1 = 1,N", add, "END DO"] if "#" in place else [add]
        return lines or ["Y(1) = Y(1) + S*A(2)"]
