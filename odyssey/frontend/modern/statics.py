"""DATA and EQUIVALENCE."""

from odyssey.diagnostics import SourceError
from odyssey.frontend.lower import statics
from odyssey.frontend.modern.frames import Frame
from odyssey.frontend.modern.names import Names
from odyssey.frontend.syntax.nodes import Parsed, StatementKind, located
from odyssey.ir import Data


def data_of(scope: Names, parsed: Parsed) -> list[Data]:
    """Of a DATA statement, or of a declaration with values in slashes."""
    lists = [node.args for node in parsed.operands]
    pairs = zip(lists[::2], lists[1::2], strict=True)
    given = [statics.read_initialiser(scope, each.name, each.values) for each in parsed.entities]
    return given + [statics.read_data(scope, *pair) for pair in pairs]


def read_statics(frame: Frame, scope: Names) -> None:
    for line, parsed in scope.statics:
        try:
            if parsed.kind is StatementKind.EQUIVALENCE:
                sets = (node.args for node in parsed.operands)
                frame.equivalences += [statics.read_equivalence(scope, nodes) for nodes in sets]
                continue
            data = data_of(scope, parsed)
        except SourceError as error:
            raise located(error, line.position) from None
        for index, each in enumerate(data):
            frame.world.data.setdefault((id(line), index), each)
