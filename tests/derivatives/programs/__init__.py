"""Seeded random programs: they end, stay within their arrays and read nothing that is unset.

Every vector has N elements and every matrix N by N, wherever they lie, and every integer variable
is between 1 and N. Each seed draws its own few kinds of statement, so that some programs are all
jumps and others all loops that the optimisations recognise.
"""

import os
import re
from dataclasses import dataclass
from random import Random

from harness import fixed_form

from derivatives.programs.scope import M, N
from derivatives.programs.statements import STATEMENTS, Statements


@dataclass(frozen=True)
class Callee:
    name: str
    kind: str  # one of KINDS


def seeds(count):
    """The first so many, unless ODYSSEY_SEEDS=1000:1500 names others."""
    return range(*map(int, os.environ.get("ODYSSEY_SEEDS", f"0:{count}").split(":")))


def programs(seed):
    """The seed's program, and others to take its place if it does not suit a test."""
    return (program(seed + 1_000_000 * attempt) for attempt in range(20))


def program(seed):
    """Fixed-form text, with the settings that harness.Case reads."""
    random = Random(seed)
    kinds = random.sample(sorted(STATEMENTS), random.randint(2, 6))
    features = {name for name, share in FEATURES.items() if random.random() < share}
    callees, units = [], []
    for letter in "ABC"[: random.choice([0, 1, 1, 2, 3])]:
        kind = random.choice(KINDS)
        callee = Callee(f"SUB{letter}", kind)
        units = Routine(random, kinds, features, callees).as_callee(callee) + units
        callees = [*callees, callee]
    units = Routine(random, kinds, features, callees).as_head() + units
    tolerance = "1e-4" if "single" in features else "1e-9"
    return f"C     N={N} M={M}\nC     TOL={tolerance}\n" + fixed_form("\n".join(units))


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


class Routine(Statements):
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
        lower = self.pick([1, 1, 1, 0])
        self.vectors += ["U(#)" if lower else "U(#-1)"] * 3
        self.inputs, self.read_only = ["V(#)"], ["C"]
        self.integers.append("KD")
        sizes = [self.pick(["N", "*", "11"]) for _ in "uv"]
        sizes[0] = sizes[0] if lower else self.pick(["0:N-1", "0:*"])
        dummies, shapes = "P,C,N,U,V,KD", "DIMENSION U({}),V({})".format(*sizes)
        if self.matrices:
            dummies, shapes = f"{dummies},H,LD", f"{shapes},H(LD,{self.pick('N*')})"
            self.matrices.append("H")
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
