"""The variables of a random routine, and expressions in them."""

from itertools import count

N = M = 11  # enough for vector instructions; the declarations below depend on it
COMMON_CUTS = [
    ("CA(11),CB(11),CS,CT", ["CA(#)", "CB(#)"], ["CS", "CT"]),
    ("CW(24)", ["CW(#)", "CW(#+11)", "CW(#+13)"], ["CW(24)"]),
    ("CS,CA(11),CT,CB(0:10)", ["CA(#)", "CB(#-1)"], ["CS", "CT"]),
]


class Scope:
    """A vector is a template, with # for its subscript."""

    def __init__(self, random, kinds, features, callees):
        self.random, self.kinds, self.features, self.callees = random, kinds, features, callees
        self.pick, self.numbers = random.choice, count(10)
        self.scalars, self.vectors, self.matrices = ["S", "T"], ["A(#)"], []
        self.integers, self.read_only, self.inputs = ["K", "L"], [], []
        self.counters = []  # each with the offsets that keep it between 1 and N
        self.exits, self.depth, self.budget = [], 0, 0
        self.declarations = {"A": f"DIMENSION A({self.pick(['N', '11', '11', '100'])})"}
        self.locals = {"S": "S", "T": "T", "A": "A(#)"}  # these need a first value
        self.common, self.lengths = [], ["N"]  # the latter are expressions that equal N
        self._declare()

    def chance(self, share):
        return self.random.random() < share

    def _local(self, name, declaration, template, *vectors):
        self.declarations[name], self.locals[name] = declaration, template
        self.vectors += vectors

    def _declare(self):
        self._local("B", "DIMENSION B(0:10)", "B(#-1)", "B(#-1)")
        if "work" in self.features:
            pieces = ["W(#)", "W(#+N)", "W(#+2*N)", "W(#+1)", "W(#+L)", "W(2*(#))"]
            size = self.pick(["3*N", "33", "99"])
            self._local("W", f"DIMENSION W({size})", "W(#) W(#+N) W(#+2*N)")
            self.vectors += self.random.sample(pieces, 3)
        if "matrix" in self.features:
            line = self.pick(["G(#,2)", "G(#,K)", "G(3,#)"])
            self._local("G", "DIMENSION G(13,12)", "G(#,I2)", line)
            self.matrices.append("G")
        if "equivalence" in self.features:
            self.declarations["Q"] = "DIMENSION Q(14),E(11)\nEQUIVALENCE (Q(3),E(1)),(Q(4),ES)"
            self._local("Q", self.declarations["Q"], "Q(#) Q(#+3)", "Q(#)", "E(#)")
            self.scalars.append("ES")
        if "common" in self.features and self.chance(0.8):
            members, vectors, scalars = self.pick(COMMON_CUTS)
            self.common = [f"COMMON /BLOCK/ {members},KC"]
            self.vectors += vectors
            self.scalars += scalars
            self.integers.append("KC")
            if "neighbour" in self.features and members.startswith("CA"):
                self.vectors += ["CA(#+11)", "CA(#+L)", "CB(#-2)"]
        if "collapsed" in self.features:
            shape, columns = self.pick(["N,3", "11,3"]), [f"F(#,{k})" for k in (1, 2, 3)]
            self._local("F", f"DIMENSION F({shape})", " ".join(columns), *columns[1:], "F(#+N,1)")
        self.declarations["BIG"] = "PARAMETER (BIG=1D200)"
        self.declarations |= {"Z": "COMPLEX*16 Z", "R": "REAL R", "IP": "DIMENSION IP(11)"}
        self.locals |= {"Z": "Z", "R": "R"}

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
            + [f"MOD({a},{c}+0.0011D0)", f"DIM({a},{c})", f"MAX({a},{c},-{b}-{c})", f"({a}**3/4)"]
            + [f"({a}*({self.index()})/N)", f"({a}*{b}/(2+{b}*{b}))", *pure * 6]
        )

    def condition(self):
        real = f"{self.operand()}.GT.{self.pick(['', self.operand() + '-'])}{self.constant()}+1D-3"
        whole = f"{self.index()}.{self.pick(['EQ', 'NE', 'LT', 'GE'])}.{self.pick(['2', '3', 'K'])}"
        return self.pick([real, real, whole, f"{real}.AND.{whole}", f".NOT.({real}).OR.{whole}"])
