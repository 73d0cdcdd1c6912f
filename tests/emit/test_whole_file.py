"""What the headers of a file's units settle for each of them."""

import pickle

from emit.running import AT
from odyssey.emit import Surroundings, header, surroundings
from odyssey.ir import INTEGER, REAL, Call, Common, Range, Ref, Role, Routine, Symbol
from odyssey.ir.build import ONE, number
from odyssey.ir.names import OwnName, Purpose, stub_of
from odyssey.ir.types import TYPELESS

A, K = Symbol("A", REAL, (Range(ONE, number(4)),)), Symbol("K", INTEGER)


def call(name, *args):
    origin = {"origin": name} if type(name) is OwnName else {}
    return Call(Symbol(str(name), TYPELESS, role=Role.PROCEDURE, **origin), args, AT)


def settled(*units):
    """Through a pickle, which would part symbols from their equals if a header held any."""
    headers = [header(unit) for unit in units]
    assert pickle.loads(pickle.dumps(headers)) == headers
    return surroundings(headers)


def test_calls_are_compared_with_the_definition():
    name = OwnName("F", Purpose.FORWARD)
    body = tuple(call(name, a) for a in (Ref(A), Ref(K), Ref(A, (ONE,)), Ref(A, (number(2),))))
    found = settled(Routine("TOP", (), body, AT), Routine(name, (A,), (), AT))
    assert found == [Surroundings(mismatches=(1, 3)), Surroundings()]


def test_calls_of_a_stub_are_compared_with_each_other_and_not_with_a_unit_of_its_name():
    first, second = (Routine("TOP", (), (call(stub_of("F"), Ref(s)),), AT) for s in (K, A))
    found = settled(first, second, Routine("F", (A,), (), AT))
    assert [unit.mismatches for unit in found] == [(), (0,), ()]


def test_an_equivalence_into_a_block_spreads_to_the_units_that_lack_one():
    block, other = Common("B", (A,)), Common("C", (K,))
    overlaid = ((Ref(A), Ref(Symbol("R", REAL))),)
    first = Routine("P", (), (), AT, commons=(block,), equivalences=overlaid)
    second = Routine("Q", (), (), AT, commons=(other, block))
    assert [unit.unions for unit in settled(first, second)] == [(), (1,)]
