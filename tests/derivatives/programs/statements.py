"""Random statements, each a list of lines."""

import re

from derivatives.programs.scope import Scope


class Statements(Scope):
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
                lines += self.pick(self.kinds)(self)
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
        if "output" in self.features and roll > 0.85:
            stop = f"IF ({self.operand()}.GT.1D9) STOP 1"
            return [self.pick([stop, f"IF (K.EQ.2) PRINT *, {self.operand()}"])]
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

    def call(self, read=None):
        readers = [callee for callee in self.callees if read and callee.kind == "reader"]
        callee = self.pick(readers or self.callees)
        if callee.kind == "pure":
            return [f"{self.target()} = {callee.name}({self.value()},{self.operand()})"]
        vectors = [v for v in self.vectors if "*(#)" not in v and ",#" not in v]  # contiguous
        if "alias" in self.features:
            u, v, p = self.pick(vectors), self.pick(vectors), self.target()
        else:
            u, v, p = *self.random.sample(vectors, 2), self.pick(["S", "T"])
        v = self.pick([v, v, *self.inputs])
        if read:
            u, v = (self.pick([u, read]) if readers else u), read.split("(")[0]
        u = u.replace("#", "2") if callee.starts_below else u
        u, v = (re.sub(r"\(#(-1)?\)", self.pick(["", "", r"\g<0>"]), w) for w in (u, v))
        u, v = (w.replace("#", "1") for w in (u, v))
        c = self.pick([self.operand(), self.value(), self.constant()])
        c = p if {"alias", "legacy"} <= self.features and self.chance(0.3) else c
        actuals = f"{p},{c}"
        if callee.kind != "scalar":
            matrix = self.pick(self.matrices or [""])
            actuals += f",{self.length()},{u},{v},{self.pick(self.integers)}"
            actuals += {"G": ",G,13", "H": ",H,LD", "": ""}[matrix]
        if callee.kind == "function":
            return [f"T = {self.constant()}*{callee.name}({actuals})"]
        if callee.kind == "alternate":
            label = next(self.numbers)
            skipped = self.assignment()
            return [f"CALL {callee.name}({actuals},*{label})", *skipped, f"{label} CONTINUE"]
        return [f"CALL {callee.name}({actuals})"]

    def length(self):
        return self.pick(self.lengths) if "inquiry" in self.features else "N"

    def loop(self, body, ranges=None):
        """`body` is a function, called while the counter can be used."""
        name = f"I{len(self.counters) + 1}"
        if ranges is None:
            ranges = ["1,N"] * 6 + ["2,N-1"] * 3 + ["N,1,-1", "1,N,2", "N,2,-2", "N-1,2,-1", "1,3"]
            ranges += ["N,N-2", "2,1,2", "K,N", "1,K", "K,L", "1,N,L", "N,K,-L"]
            for outer, _ in self.counters[-1:]:
                ranges += [f"1,{outer}-1", f"{outer}+1,N", f"{outer},1,-1"] * 2
        bounds = self.pick(ranges)
        bounds = f"1,{self.length()}" if bounds == "1,N" else bounds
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

    def flux(self):
        """What leaves one element enters another."""
        into, source = self.random.sample(self.vectors, 2)

        def body():
            a, b = self.element(into), self.element(into)
            flow = self.value(lambda: self.element(self.pick([source, *self.inputs])))
            return [f"T = 0.1D0*{flow}", f"{a} = {a} + T", f"{b} = {b} - T"]

        return self.loop(body, ["2,N-1", "N-1,2,-1", "1,N"])

    def grid(self):
        """A stencil in two dimensions, or along one for each point of another."""
        line = self.pick(self.vectors)

        def point():
            (i, across), (j, along) = self.random.sample(self.counters[-2:], 2)
            i, j = f"{i}{self.pick(across):+}", f"{j}{self.pick(along):+}"
            return self.pick([f"{g}({i},{j})" for g in self.matrices] * 2 + [line.replace("#", i)])

        def update():
            target = self.pick([point(), self.element()])
            return [f"{target} = {self.pick([target + '+0.1D0*', ''])}SIN({self.value(point)})"]

        ranges = ["2,N-1", "2,N-1", "N-1,2,-1", "1,N", "1,3"]
        return self.loop(lambda: self.loop(update, ranges), ranges)

    def running_index(self):
        """A subscript that is counted up beside the loop, as in packed storage."""
        name, vector = f"J{next(self.numbers)}", self.pick(self.vectors)

        def body():
            place, step = vector.replace("#", name), [f"{name} = {name}+1"]
            update = [f"{place} = SIN({place}*{self.value()})", *self.body(1)]
            if self.chance(0.5):
                return [f"IF ({self.condition()}) THEN", *step, *update, "END IF"]
            return step + update

        return [f"{name} = 0", *self.loop(body)]

    def time_steps(self):
        u, v = self.random.sample(self.vectors, 2)

        def step():
            middle = self.call() if self.callees else []
            if middle and self.chance(0.5):
                middle = self.loop(lambda: middle, ["1,2", "1,N"])
            return self.sweep(u, [v, v, *self.inputs]) + middle + self.sweep(v, [u, v])

        return self.loop(step, ["1,3", "1,N"])

    def rereading(self):
        """Calls in a loop read an array that is then overwritten."""
        whole = self.pick([v for v in self.vectors if re.fullmatch(r"\w+\(#(-1)?\)", v)])

        def calls():
            return self.call(whole) if self.callees else self.sweep("A(#)", [whole])

        return self.loop(lambda: self.loop(calls) + self.sweep(whole), ["1,3"])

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


STATEMENTS = {
    "branch": Statements.branch,
    "do": lambda routine: routine.loop(routine.body),
    "do while": Statements.do_while,
    "early exit": Statements.early_exit,
    "flux": Statements.flux,
    "grid": Statements.grid,
    "nest": lambda routine: routine.loop(lambda: routine.loop(routine.assignment)),
    "reduction": Statements.reduction,
    "rereading": Statements.rereading,
    "running index": Statements.running_index,
    "skip": lambda routine: routine.left_by_jump(routine.body),
    "sweep": Statements.sweep,
    "tangle": Statements.tangle,
    "time steps": Statements.time_steps,
    "triangle": Statements.triangle,
}
