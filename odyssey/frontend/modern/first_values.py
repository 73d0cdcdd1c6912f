"""The values with which module variables start, for running a program without compiling it.

Compiled code has no need of them, since it copies the user's variables in.
"""

from collections.abc import Collection

from odyssey.diagnostics import SourceError
from odyssey.frontend.modern.names import Names
from odyssey.frontend.modern.records import Declared
from odyssey.frontend.modern.statics import data_of
from odyssey.frontend.modern.storage import Root
from odyssey.frontend.modern.variables import initial_items
from odyssey.frontend.modern.world import World
from odyssey.frontend.syntax.nodes import StatementKind
from odyssey.ir import BlockData, Data, Symbol, Type


def first_values(world: World, used: Collection[Symbol]) -> tuple[BlockData, frozenset[Symbol]]:
    """And the variables whose first values cannot be told so. The rest start as zeros."""
    data: list[Data] = []
    unknown: set[Symbol] = set()
    for declared, root in list(world.module_roots.items()):
        try:
            if any(symbol in used for symbol in root.symbols.values()):
                data += _of_variable(world, declared, root, unknown)
        except SourceError:
            unknown.update(root.symbols.values())
    for scope in filter(None, list(world.modules.values())):
        data += _of_statements(world, scope, unknown)
    commons = tuple(world.commons.values())
    return BlockData("MODULES", commons, (), tuple(data)), frozenset(unknown)


def _of_variable(world: World, declared: Declared, root: Root, unknown: set[Symbol]) -> list[Data]:
    if declared.is_dynamic or declared.is_procedure:
        return []
    if declared.name in declared.scope.equivalenced:  # another name may give its value
        unknown.update(root.symbols.values())
        return []
    if isinstance(declared.type, Type) and not world.is_in_plane(declared):
        if not declared.initial:
            return []
        items = initial_items(world.code_in(declared.scope), declared)
        return [world.as_data(root.symbols[()], items)]
    is_given = declared.initial or world.is_in_plane(declared)
    for path, symbol in root.symbols.items():
        has_default = any(part.declared and part.declared.initial for part in path)
        if is_given or (has_default and symbol not in world.descriptor_parts):
            unknown.add(symbol)
    return []


def _of_statements(world: World, scope: Names, unknown: set[Symbol]) -> list[Data]:
    names = scope.initialised() & scope.meanings.keys()
    try:
        given = (p for _, p in scope.statics if p.kind is not StatementKind.EQUIVALENCE and names)
        return [each for parsed in given for each in data_of(scope, parsed)]
    except SourceError:
        roots = (root for declared, root in world.module_roots.items() if declared.name in names)
        unknown.update(symbol for root in roots for symbol in root.symbols.values())
        return []
