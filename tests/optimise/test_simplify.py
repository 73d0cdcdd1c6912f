import random

import pytest

from odyssey.ir import Assign, Call, Do, If, Io, Op
from odyssey.ir.traverse import subexpressions, walk
from odyssey.optimise import simplify, use_reciprocals
from odyssey.optimise.dead_code import remove_dead
from odyssey.optimise.fold import fold_temporaries
from odyssey.optimise.share import share_subexpressions
from odyssey.optimise.sink import sink_temporaries
from odyssey.optimise.zeros import propagate_zeros

from .rewriting import assert_same, program_of, source, statements

VALUES = ["A", "B", "C", "S", "T1", "T2", "E(1)", "EQ", "X(I)", "X(2)", "Y(I)", "Y(K)"]
DERIVATIVES = ["AD", "BD", "CD", "SD", "XD(I)", "XD(2)", "YD(K)"]
PRELUDE = """\
COMMON /BLOCK/ C
DIMENSION E(2)
EQUIVALENCE (E(1),EQ)
A = X(1); B = X(2); C = X(3); T1 = X(4); T2 = 0.5D0; EQ = X(5); I = 1; K = 2
AD = 0D0; BD = 0D0; CD = 0D0
"""
CALLEE = "SUBROUTINE TURN(A)\nDOUBLE PRECISION A,C\nCOMMON /BLOCK/ C\nA = COS(A); C = -C\nEND\n"


def random_body(seed):
    rng = random.Random(seed)
    pick = rng.choice
    # Few enough that they recur.
    forms = ["SIN({}*{})", "({}-{})", "1D0/(2D0+SIN({}+{}))", "MAX({},{})", "MERGE({}*B,A,{}.GT.0)"]
    parts = [pick(forms).format(pick(VALUES), pick(VALUES)) for _ in range(3)]

    def value():
        return pick([pick(parts), pick(parts), pick(VALUES), f"(-{pick(VALUES)})"])

    def term():
        return f"{pick('+-')}{value()}*{pick(DERIVATIVES)}{pick(['', '/(2D0+COS(A))'])}"

    def statement(depth):
        target, label = pick(DERIVATIVES), rng.randrange(1, 99999)
        match rng.randrange(14 if depth < 2 else 10):
            case 0 | 1:
                return f"{pick(VALUES)} = {pick([value(), f'COS({value()}*{value()})'])}"
            case 2:
                return f"{pick(['T1', 'T2'])} = {value()}"
            case 3 | 4:
                return f"{target} = {target}{term()}"
            case 5:
                return f"{target} = {term()}{term()}"
            case 6 | 7:
                return f"{target} = {pick(['0D0', '0D0', pick(DERIVATIVES)])}"
            case 8:
                return pick([f"CALL TURN({pick(VALUES)})", "K = 3-K"])
            case 9:
                return f"IF ({value()}.GT.0.8D0) {pick(['EXIT', 'CYCLE'])} WHOLE"
            case 10 | 11:
                return (
                    f"IF ({value()}.GT.0) THEN\n{body(depth + 1)}\nELSE\n{body(depth + 1)}\nENDIF"
                )
        return f"DO {'IJ'[depth]} = 1, MIN(N,{label % 4})\n{body(depth + 1)}\nENDDO"

    def body(depth):
        return "\n".join(statement(depth) for _ in range(rng.randrange(5) if depth else 14))

    ending = f"Y(9) = {pick(VALUES)}\nYD(9) = {pick(DERIVATIVES)}"
    return f"{PRELUDE}WHOLE: DO L = 1, 2\n{body(0)}\nENDDO WHOLE\n{ending}"


def all_of_them(routine):
    return simplify(use_reciprocals(routine))


@pytest.mark.parametrize(
    "rewrite",
    [
        propagate_zeros,
        remove_dead,
        share_subexpressions,
        sink_temporaries,
        fold_temporaries,
        all_of_them,
    ],
)
@pytest.mark.slow
def test_random_programs_keep_their_results(rewrite, tmp_path):
    text = CALLEE + "".join(source(random_body(seed), f"F{seed}") for seed in range(30))
    before = program_of(text, tmp_path)
    assert_same(before, {name: rewrite(routine) for name, routine in before.items()}, tmp_path)


@pytest.fixture
def simplified(tmp_path):
    return lambda body: all_of_them(program_of(source(body), tmp_path)["F"])


def operations(routine, name):
    exprs = (expr for statement in walk(routine.body) for expr in subexpressions(statement))
    return sum(type(expr) is Op and expr.name == name for expr in exprs)


def test_a_reversed_statement_is_one_line(simplified):
    routine = simplified("AD = 0D0\nAD = AD + S*SD\nTD = AD\nAD = 0D0\nXD(1) = XD(1) + X(1)*TD")
    assert len(routine.body) == 1
    assert operations(routine, "+") == 1


def test_zeros_do_not_chain_iterations(simplified):
    routine = simplified(
        """AD = 0D0
        DO I = 1, N
        IF (X(I).GT.0) AD = AD + YD(I)
        XD(I) = XD(I) + AD
        AD = 0D0
        ENDDO"""
    )
    (loop,) = routine.body
    assert [type(statement) for statement in loop.body] == [Assign, If, Assign]


def test_a_tangent_reads_the_result_of_its_statement(simplified):
    routine = simplified("YD(1) = EXP(X(1))*XD(1)\nY(1) = EXP((X(1)))")
    assert (len(routine.body), operations(routine, "EXP")) == (2, 1)


def test_a_write_or_a_call_ends_sharing(simplified):
    routine = simplified("S = LOG(X(1))\nX(N) = 2\nY(1) = LOG(X(1))\nCALL P(X)\nY(2) = LOG(X(1))")
    assert operations(routine, "LOG") == 3


def test_nothing_leaves_its_guard(simplified):
    routine = simplified("XD(1) = MERGE(LOG(S),0D0,S.GT.0)*SD\nXD(2) = MERGE(SD,LOG(S),S.LE.0)")
    assert operations(routine, "LOG") == 2


def test_only_derivatives_share_a_reciprocal(simplified):
    routine = simplified("XD(1) = SD/S\nXD(2) = YD(2)/S\nY(1) = X(1)/S\nY(2) = X(2)/S")
    assert operations(routine, "/") == 3


def test_effects_and_a_counter_outlive_dead_code(simplified):
    routine = simplified(
        """DO I = 1, N
        A = A + X(I)
        ENDDO
        DO J = 1, N
        IF (X(J).GT.0) B = 1
        ENDDO
        CALL P(C)
        PRINT *, J"""
    )
    assert [type(statement) for statement in routine.body] == [Do, Call, Io]
    assert not statements(routine, Assign)
