"""Statements that old programs have and derivative code gets wrong easily."""

from derivatives.programs.statements import Statements

UNIT = 21
_TEXT = "E50.36"  # all the digits of quadruple precision


class Idioms(Statements):
    def collapsed(self):
        """One loop over several columns."""
        name, trips = f"J{next(self.numbers)}", self.pick(["2*N", "22", "N*(3-1)", "N+L"])
        written, read = self.pick(["12", "21", "11", "22"])
        value = self.value(lambda: self.pick([f"F({name},{read})"] * 3 + self.scalars))
        bounds = self.pick([f"1,{trips}", f"{trips},1,-1"])
        return [f"DO {name} = {bounds}", f"F({name},{written}) = {value}", "END DO"]

    def through_file(self):
        """Some of the values are equal, though their derivatives are not."""
        a, b = self.value(), self.operand()
        twin = self.pick([a, b, f"{b}+(({a})-({a}))"])
        first, second, row = self.target(), self.pick("ST"), self.pick(self.vectors)
        scratch, whole = f"OPEN({UNIT},STATUS='SCRATCH'", "({},J0=1,N)".format
        written, read = (whole(v.replace("#", "J0")) for v in (self.pick(self.vectors), row))
        binary = [f"{scratch},FORM='UNFORMATTED')", f"WRITE({UNIT}) {a},{b}"]
        text = [f"{scratch})", f"WRITE({UNIT},'(2{_TEXT})') {twin},{b},{a}", f"REWIND {UNIT}"]
        direct = [f"{scratch},ACCESS='DIRECT',RECL=400)", f"WRITE({UNIT},REC=K) {twin},{a}"]
        ways = [
            [*binary, f"WRITE({UNIT}) {written}", f"REWIND {UNIT}", f"READ({UNIT}) {first}"],
            [*binary, f"WRITE({UNIT}) {twin}", f"BACKSPACE {UNIT}", f"READ({UNIT}) {first}"],
            [*binary, f"WRITE({UNIT}) {written}", f"BACKSPACE {UNIT}", f"READ({UNIT}) {read}"],
            [*text, f"READ({UNIT},'(50X,{_TEXT})') {first}"],
            [*text, f"READ({UNIT},'({_TEXT})') {first},{second}"],
            [*text, f"READ({UNIT},*) {first},{second}"],
            [*direct, f"WRITE({UNIT},REC=L) {b},{b}", f"READ({UNIT},REC=K) {second},{first}"],
        ]
        return [*self.pick(ways), f"CLOSE({UNIT})"]

    def far_from_one(self):
        """Values and derivatives are in range, where products of partial derivatives are not."""
        a, b = (f"(2+SIN({self.value()}))" for _ in "ab")
        first, second, result = self.pick(
            [
                (f"BIG*{a}", "1/V1", "V2*BIG"),
                (f"{a}/BIG", f"{b}/BIG", "V1/V2/2"),
                (f"BIG*{a}", f"BIG*{b}", "V1/V2/2"),
                (f"BIG*{a}", f"BIG*{b}", "ATAN2(V1,V2)"),
                (f"{a}/BIG", f"{b}/BIG", "ATAN2(V1,V2)"),
                (f"BIG*{a}", f"SQRT(BIG)*{b}", "V1/V2**2"),
                (f"BIG*{a}", "LOG(V1)", "V2/LOG(BIG)"),
                (f"{a}/BIG", "SQRT(V1)", "V2*SQRT(BIG)/2"),
                (f"BIG*{a}", "ATAN(1/V1)", "V2*BIG"),
                (f"BIG*{a}", f"{b}/BIG", "V1*V2/5"),
                (f"900*{a}", b, "V2/2+1/(1+EXP(V1))"),
            ]
        )
        return [f"V1 = {first}", f"V2 = {second}", f"{self.target()} = {result}"]


IDIOMS = {
    "collapsed": Idioms.collapsed,
    "far from one": Idioms.far_from_one,
    "file": Idioms.through_file,
}
