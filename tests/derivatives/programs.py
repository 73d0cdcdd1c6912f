"""Seeded random programs: they end, stay within their arrays and read nothing that is unset.

Every vector has N elements and every matrix N by N, wherever they lie, and every integer variable
is between 1 and N. Each seed draws its own few kinds of statement, so that some programs are all
jumps and others all loops that the optimisations recognise.
"""

import re
from dataclasses import dataclass
from itertools import count
from random import Random

from prepare.harness import fixed_form

N, M = 5, 5


@dataclass(frozen=True)
class Callee:
    name: str
    kind: str  # subroutine, alternate, function, scalar or pure


def program(seed):
    """Fixed-form text, with the settings that harness.Case reads."""
    random = Random(seed)
    kinds = random.sample(sorted(STATEMENTS), random.randint(2, 6))
    features = {name for name, share in FEATURES.items() if random.random() < share}
    callees, units = [], []
    for letter in "ABC"[: random.choice([0, 1, 1, 2, 3])]:
        kind = random.choice(["subroutine"] * 4 + ["alternate", "function", "scalar", "pure"])
        callee = Callee(f"SUB{letter}", kind)
        units = Routine(random, kinds, features, callees).as_callee(callee) + units
        callees = [*callees, callee]
    units = Routine(random, kinds, features, callees).as_head() + units
    tolerance = "1e-4" if "single" in features else "1e-9"
    return f"C     N={N} M={M}\nC     TOL={tolerance}\n" + fixed_form("\n".join(units))


FEATURES = {
    "alias": 0.4,
    "common": 0.4,
    "complex": 0.15,
    "equivalence": 0.15,
    "indirect": 0.5,
    "input": 0.2,  # the head overwrites X
    "matrix": 0.4,
    "save": 0.2,
    "single": 0.08,
    "work": 0.4,
}
COMMON_CUTS = [
    ("CA(5),CB(5),CS,CT", ["CA(#)", "CB(#)"], ["CS", "CT"]),
    ("CW(12)", ["CW(#)", "CW(#+5)", "CW(#+7)"], ["CW(12)"]),
    ("CS,CA(5),CT,CB(0:4)", ["CA(#)", "CB(#-1)"], ["CS", "CT"]),
]


class Routine:
    """A vector is a template, with # for its subscript."""

    def __init__(self, random, kinds, features, callees):
        self.random, self.kinds, self.features, self.callees = random, kinds, features, callees
        self.pick, self.numbers = random.choice, count(10)
        self.scalars, self.vectors, self.matrices = ["S", "T"], ["A(#)"], []
        self.integers, self.read_only, self.inputs = ["K", "L"], [], []
        self.counters = []  # each with the offsets that keep it between 1 and N
        self.exits, self.depth, self.budget = [], 0, 0
        self.declarations = {"A": f"DIMENSION A({self.pick(['N', '5', '5', '100'])})"}
        self.locals = {"S": "S", "T": "T", "A": "A(#)"}  # these need a first value
        self.common = []
        self._declare()

    def chance(self, share):
        return self.random.random() < share

    def _local(self, name, declaration, template, *vectors):
        self.declarations[name], self.locals[name] = declaration, template
        self.vectors += vectors

    def _declare(self):
        self._local("B", "DIMENSION B(0:4)", "B(#-1)", "B(#-1)")
        if "work" in self.features:
            pieces = ["W(#)", "W(#+N)", "W(#+2*N)", "W(#+1)", "W(#+L)", "W(2*(#))"]
            size = self.pick(["3*N", "15", "99"])
            self._local("W", f"DIMENSION W({size})", "W(#) W(#+N) W(#+2*N)")
            self.vectors += self.random.sample(pieces, 3)
        if "matrix" in self.features:
            columns = " ".join(f"G(#,{j})" for j in range(1, N + 1))
            self._local("G", "DIMENSION G(7,12)", columns, self.pick(["G(#,2)", "G(#,K)"]))
            self.matrices.append("G")
        if "equivalence" in self.features:
            self.declarations["Q"] = "DIMENSION Q(8),E(5)\nEQUIVALENCE (Q(3),E(1)),(Q(4),ES)"
            self._local("Q", self.declarations["Q"], "Q(#) Q(#+3)", "Q(#)", "E(#)")
            self.scalars.append("ES")
        if "common" in self.features and self.chance(0.8):
            members, vectors, scalars = self.pick(COMMON_CUTS)
            self.common = [f"COMMON /BLOCK/ {members},KC"]
            self.vectors += vectors
            self.scalars += scalars
            self.integers.append("KC")
        self.declarations |= {"Z": "COMPLEX*16 Z", "R": "REAL R", "IP": "DIMENSION IP(5)"}
        self.locals |= {"Z": "Z", "R": "R"}

    # Expressions

    def constant(self):
        return f"0.{self.random.randint(11, 89)}D0"

    def index(self):
        if self.counters and self.chance(0.85):
            name, offsets = self.pick(self.counters + self.counters[-1:])
            plain = f"{name}{self.pick(offsets):+}".removesuffix("+0")
            if "indirect" in self.features and self.chance(0.2):
                return self.pick([f"IP({plain})", f"MOD({name},N)+1", f"N+1-{name}"])
            return plain
        changing = [*self.integers, "IP(K)"] if "indirect" in self.features else []
        return self.pick(["1", "2", "3", "N", *changing])

    def element(self, vector=None):
        if vector is None and self.matrices and self.chance(0.3):
            return f"{self.pick(self.matrices)}({self.index()},{self.index()})"
        return (vector or self.pick(self.vectors)).replace("#", self.index())

    def target(self):
        return self.pick(self.scalars) if self.chance(0.4) else self.element()

    def operand(self):
        if self.inputs and self.chance(0.25):
            return self.element(self.pick(self.inputs))
        return self.pick(self.read_only) if self.read_only and self.chance(0.2) else self.target()

    def value(self, operand=None, depth=2):
        """No larger than about 2, if its operands are not."""
        operand = operand or self.operand
        if depth == 0 or self.chance(0.2):
            return operand()
        a, b = (self.value(operand, depth - self.pick([1, depth])) for _ in "ab")
        c = self.constant()
        pure = [f"{f.name}({a},{b})" for f in self.callees if f.kind == "pure"]
        return self.pick(
            [f"({a}*{b}*0.4D0)", f"(0.5D0*{a}*{b}-{c})", f"SIN({a}*{b})"] * 3
            + [f"(({a}+{b})/2)", f"({c}*({a}-{b}))", f"(-{a})", f"SIN({a})", f"COS({a}+{c})"]
            + [f"({a}/(1+{b}**2))", f"SQRT({c}+{a}**2)", f"EXP(-{a}**2)", f"LOG(2+SIN({a}))"]
            + [f"MAX({a},{b}-{c})", f"MIN({a},{c})", f"ABS({a}-{c})", f"SIGN({a}-{c},{b}-0.0123D0)"]
            + [f"((1.5D0+SIN({a}))**COS({b})/2)", f"TANH({a})", f"ATAN2({a},2+SIN({b}))"]
            + [f"({a}*({self.index()})/N)", f"({a}*{b}/(2+{b}*{b}))", *pure * 6]
        )

    def condition(self):
        real = f"{self.operand()}.GT.{self.pick(['', self.operand() + '-'])}{self.constant()}+1D-3"
        whole = f"{self.index()}.{self.pick(['EQ', 'NE', 'LT', 'GE'])}.{self.pick(['2', '3', 'K'])}"
        return self.pick([real, real, whole, f"{real}.AND.{whole}", f".NOT.({real}).OR.{whole}"])

    # Statements

    def body(self, most=3):
        self.depth += 1
        lines = []
        for _ in range(self.random.randint(1, most) if self.depth > 1 else most):
            self.budget -= 1
            if self.callees and self.chance(0.25):
                lines += self.call()
            elif self.exits and self.chance(0.2):
                lines.append(f"IF ({self.condition()}) {self.pick(self.exits)}")
            elif self.budget > 0 and self.depth < 4 and self.chance(0.6):
                lines += STATEMENTS[self.pick(self.kinds)](self)
            else:
                lines += self.assignment()
        self.depth -= 1
        return lines

    def assignment(self):
        target, roll = self.target(), self.random.random()
        if "indirect" in self.features and roll < 0.15:
            k = self.pick(self.integers)
            found = f"1+INT(3.9D0*ABS(SIN({self.operand()})))"
            return [f"{self.pick([k, k, 'IP(2)'])} = {self.pick([self.index(), found])}"]
        if "complex" in self.features and roll < 0.45:
            z = f"DCMPLX({self.operand()},{self.operand()})"
            new = self.pick([z, f"Z*{z}/4", f"DCONJG(Z)/(3+{z}**2/9)", f"EXP({z}/4)*Z/2"])
            part = self.pick(["DBLE(Z)", "DIMAG(Z)", "ABS(Z+5)/5", "Z*Z/4"])
            return [f"Z = {new}", f"{target} = {part}"]
        if "single" in self.features and roll < 0.45:
            return [f"R = {self.value()}", f"{target} = R*SIN(R)"][:: self.pick([1, -1])]
        if self.chance(0.3):
            return [f"{target} = {target} {self.pick('+-')} 0.1D0*SIN({self.value()})"]
        return [f"{target} = {self.constant() if self.chance(0.08) else self.value()}"]

    def call(self):
        callee = self.pick(self.callees)
        if callee.kind == "pure":
            return [f"{self.target()} = {callee.name}({self.value()},{self.operand()})"]
        vectors = [v for v in self.vectors if "*(#)" not in v]
        if "alias" in self.features:
            u, v, p = self.pick(vectors), self.pick(vectors), self.target()
        else:
            u, v, p = *self.random.sample(vectors, 2), self.pick(["S", "T"])
        v = self.pick([v, v, *self.inputs])
        u, v = (w.replace("#", "1").replace("(1)", self.pick(["", "(1)"])) for w in (u, v))
        c = self.pick([self.operand(), self.value(), self.constant()])
        actuals = f"{p},{c}"
        if callee.kind != "scalar":
            matrix = self.pick(self.matrices or [""])
            actuals += f",N,{u},{v},{self.pick(self.integers)}"
            actuals += {"G": ",G,7", "H": ",H,LD", "": ""}[matrix]
        if callee.kind == "function":
            return [f"T = {self.constant()}*{callee.name}({actuals})"]
        if callee.kind == "alternate":
            label = next(self.numbers)
            skipped = self.assignment()
            return [f"CALL {callee.name}({actuals},*{label})", *skipped, f"{label} CONTINUE"]
        return [f"CALL {callee.name}({actuals})"]

    def loop(self, body, ranges=None):
        """`body` is a function, called while the counter can be used."""
        name = f"I{len(self.counters) + 1}"
        if ranges is None:
            ranges = ["1,N"] * 6 + ["2,N-1"] * 3 + ["N,1,-1", "1,N,2", "N,2,-2", "N-1,2,-1", "1,3"]
            ranges += ["N,N-2", "2,1,2", "K,N", "1,K", "K,L", "1,N,L", "N,K,-L"]
            for outer, _ in self.counters[-1:]:
                ranges += [f"1,{outer}-1", f"{outer}+1,N", f"{outer},1,-1"] * 2
        bounds = self.pick(ranges)
        self.counters.append((name, [-1, 0, 1] if bounds in ("2,N-1", "N-1,2,-1") else [0]))
        lines = [f"DO {name} = {bounds}", *body(), "END DO"]
        self.counters.pop()
        return lines

    def left_by_jump(self, body):
        label = next(self.numbers)
        self.exits.append(f"GO TO {label}")
        lines = [*body(), f"{label} CONTINUE"]
        self.exits.pop()
        return lines

    def branch(self):
        lines = [f"IF ({self.condition()}) THEN", *self.body(2)]
        if self.chance(0.3):
            lines += [f"ELSE IF ({self.condition()}) THEN", *self.body(2)]
        return lines + (["ELSE", *self.body(2)] if self.chance(0.5) else []) + ["END IF"]

    def early_exit(self):
        """The counter is read after the loop."""
        lines = self.left_by_jump(lambda: self.loop(lambda: self.left_by_jump(self.body)))
        counter = f"I{len(self.counters) + 1}"
        return lines + [f"K = MAX(1,MIN({counter},N))"] * self.chance(0.3)

    def do_while(self):
        trips = f"J{next(self.numbers)}"
        test = f"{trips}.LT.3{self.pick(['', f'.AND.({self.condition()})'])}"
        start = [f"{trips} = 0", f"DO WHILE ({test})", f"{trips} = {trips}+1"]
        return self.left_by_jump(lambda: [*start, *self.body(), "END DO"])

    def tangle(self):
        """Pieces that jump to each other, backward only a few times."""
        *labels, end = (next(self.numbers) for _ in range(self.random.randint(3, 5)))
        fuel, lines = f"J{end}", []
        for place, label in enumerate(labels):
            a, b, c = (self.pick([*labels[place:], end]) for _ in "abc")
            lines += self.pick(
                [
                    [f"IF ({self.condition()}) GO TO {a}"],
                    [f"IF ({self.operand()}-{self.constant()}-1D-3) {a},{b},{c}"],
                    [f"GO TO ({a},{b},{c}), {self.index()}"],
                    [
                        f"ASSIGN {a} TO {fuel}A",
                        f"IF (K.GT.2) ASSIGN {b} TO {fuel}A",
                        f"GO TO {fuel}A",
                    ],
                ]
            )
            lines += [f"{label} CONTINUE", *self.body(1)]
            if self.chance(0.5):
                lines += [f"{fuel} = {fuel}+1", f"IF ({fuel}.LT.4) GO TO {self.pick(labels)}"]
        return [f"{fuel} = 0", *lines, f"{end} CONTINUE"]

    def sweep(self, written=None, read=None):
        """A loop that writes one vector from a few others, perhaps from itself."""
        written = written or self.pick(self.vectors)
        read = read or self.random.choices(self.vectors + self.inputs, k=2)

        def operand():
            return self.element(self.pick(read)) if self.chance(0.85) else self.pick(self.scalars)

        def body():
            target = self.element(written)
            if self.chance(0.3):
                return [f"T = {self.value(operand)}", f"{target} = SIN(T*{operand()})"]
            old = f"{target} + 0.1D0*" * self.chance(0.4)
            return [f"{target} = {old}{self.value(operand)}"]

        return self.loop(body, ["1,N", "2,N-1", "2,N-1", "N-1,2,-1"])

    def time_steps(self):
        u, v = self.random.sample(self.vectors, 2)

        def step():
            middle = self.call() if self.callees else []
            if middle and self.chance(0.5):
                middle = self.loop(lambda: middle, ["1,2", "1,N"])
            return self.sweep(u, [v, v, *self.inputs]) + middle + self.sweep(v, [u, v])

        return self.loop(step, ["1,3", "1,N"])

    def triangle(self):
        """An update in place, as in a factorisation."""
        i, j = f"I{len(self.counters) + 1}", f"I{len(self.counters) + 2}"
        if self.matrices:
            g = self.pick(self.matrices)
            places = [f"{g}({a},{b})" for a in (i, j) for b in (i, j)]
        else:
            places = [
                v.replace("#", a) for v in self.random.sample(self.vectors, 2) for a in (i, j)
            ]
        a, b, c = self.random.sample(places, 3)
        inner = [f"1,{i}-1", f"{i}+1,N", f"{i},N"]
        scale = [f"{places[0]} = SQRT(0.5D0+0.5D0*{places[0]}**2)"] * self.chance(0.5)
        update = [f"{a} = {a} - 0.1D0*{b}*SIN({c})"]
        return self.loop(lambda: self.loop(lambda: update, inner) + scale, ["1,N", "N,1,-1"])

    def reduction(self):
        """Iterations that are independent, or nearly so."""
        total = self.pick(["S", "S", self.element()])
        private, *others = self.random.sample(self.vectors, len(self.vectors))

        def shared():
            return self.element(self.pick(others + self.inputs))

        def iteration():
            lines = [f"T = {self.value(shared)}"]
            if self.chance(0.5):
                lines += self.sweep(private, others) + self.sweep(private, [private])
                lines.append(f"T = T*{self.element(private)}/2")
            lines += self.body(1) if self.chance(0.4) else []
            return [*lines, f"{total} = {total} + 0.1D0*{self.value(lambda: 'T', 1)}"]

        nest = (lambda: self.loop(iteration)) if self.chance(0.3) else iteration
        return [f"{total} = 0"] * self.chance(0.6) + self.loop(nest)

    # Units

    def first_values(self, body, source):
        """The declarations and first values of the local variables that the body mentions."""
        names = set(re.findall(r"[A-Z]\w*", " ".join(body)))
        names |= {"Q"} if names & {"E", "ES"} else set()
        starts, elements = ["K = 2", "L = N-2"], []
        for name in filter(names.__contains__, self.locals):
            for place in self.locals[name].split():
                value = self.pick([self.constant(), *[f"{self.constant()}*{source}"] * 3])
                if "#" in place:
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
        self.vectors += ["U(#)"] * 3
        self.inputs, self.read_only = ["V(#)"], ["C"]
        self.integers.append("KD")
        sizes = [self.pick(["N", "*", "5"]) for _ in "uv"]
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
        body = [*self.body(self.random.randint(1, 3)), f"P = {self.value()}", *result]
        declared, starts = self.first_values(body, "V(#)")
        return [header, shapes, *declared, *saving, *starts, *body, "END"]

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
                body += self.pick([self.call, lambda: self.loop(self.call)])()
        body += self.results(" ".join(body))
        declared, starts = self.first_values(body, "X(#)")
        if "save" in self.features:
            declared += ["COMMON /CALLS/ NCALL"]
            starts += ["NCALL = NCALL+1"]
        setter = []
        if "common" in self.features:
            starts.append("CALL START(X)")
            setter = ["SUBROUTINE START(X)", "DIMENSION X(5)", "COMMON /BLOCK/ C(12),KC"]
            setter += ["DO I = 1,12", "C(I) = 0.0713D0*I", "END DO", "KC = 4"]
            setter += [f"C({self.random.randint(1, 12)}) = X({i})" for i in (1, 3)] + ["END"]
        header = ["SUBROUTINE TOP(N,X,M,Y)", "DIMENSION X(N),Y(M)"]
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


STATEMENTS = {
    "branch": Routine.branch,
    "do": lambda routine: routine.loop(routine.body),
    "do while": Routine.do_while,
    "early exit": Routine.early_exit,
    "nest": lambda routine: routine.loop(lambda: routine.loop(routine.assignment)),
    "reduction": Routine.reduction,
    "skip": lambda routine: routine.left_by_jump(routine.body),
    "sweep": Routine.sweep,
    "tangle": Routine.tangle,
    "time steps": Routine.time_steps,
    "triangle": Routine.triangle,
}
