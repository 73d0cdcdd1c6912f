"""How the classes of the IR are declared."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, cast, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def node(*, eq: bool = True, repr: bool = True) -> Callable[[Class], Class]:
    """A dataclass that is never changed once made.

    The type checker holds us to that. `frozen=True` would too, but makes a node thrice as slow to
    build, and every pass builds them by the thousand.
    """

    def declare(kind: Class) -> Class:
        is_hashed = eq and "__hash__" not in vars(kind)
        return cast(Class, dataclass(slots=True, eq=eq, repr=repr, unsafe_hash=is_hashed)(kind))

    return declare
