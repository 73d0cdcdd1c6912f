"""`USE MPI`, which also stands for `INCLUDE 'mpif.h'`. Neither is read from the library."""

import re

from odyssey.diagnostics import Position
from odyssey.frontend.resolve.scope import Scope
from odyssey.frontend.syntax.nodes import NAME, Entity, Node, NodeKind, TypeSpec, unsupported
from odyssey.rules.mpi.constants import FUNCTIONS, NAMES, constant

_USE = re.compile(rf"USE(?:(?:,NON_INTRINSIC)?::)?MPI(,ONLY:|,|)((?:{NAME}(?:=>{NAME})?,?)*)")
_ADDRESS = Node(NodeKind.NUMBER, "8")


def declare_mpi(text: str, scope: Scope, position: Position) -> bool:
    """Says whether the statement is a USE of MPI, and if so declares what that brings."""
    found = _USE.fullmatch(text)
    if not found or (found[2] and not found[1]):
        return False
    pairs = (item.partition("=>") for item in found[2].split(",") if item)
    names = {local: original or local for local, _, original in pairs}
    if found[1] != ",ONLY:":
        names |= {name: name for name in (*NAMES, *FUNCTIONS) if name not in names.values()}
    for local, name in names.items():
        if name in NAMES:
            scope.symbols[local] = constant(name).symbol
        elif local != name:
            raise unsupported(f"another name for {name}")
        elif name in FUNCTIONS and name not in scope.declared:
            spec = TypeSpec(FUNCTIONS[name], _ADDRESS if "AINT" in name else None)
            scope.declare(Entity(name, spec, attributes=frozenset({"EXTERNAL"})), position)
    return True
