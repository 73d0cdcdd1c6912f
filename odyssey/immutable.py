"""How classes whose instances never change are declared."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, cast, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(*, eq: bool = True, slots: bool = False) -> Callable[[Class], Class]:
    """A dataclass that the type checker lets nobody change.

    `frozen=True` would check that as the program runs, and be thrice as slow to build an instance.
    With a `repr` of its own, such a class also takes twice as long to import.
    """

    def declare(kind: Class) -> Class:
        kind.__doc__ = kind.__doc__ or kind.__name__  # or a signature is worked out for it
        if "__repr__" not in vars(kind):
            kind.__repr__ = _shown  # type: ignore[assignment, method-assign]
        is_hashed = eq and "__hash__" not in vars(kind)
        return cast(Class, dataclass(slots=slots, eq=eq, repr=False, unsafe_hash=is_hashed)(kind))

    return declare


def _shown(instance: Any) -> str:
    parts = (f"{f.name}={getattr(instance, f.name)!r}" for f in fields(instance) if f.repr)
    return f"{type(instance).__qualname__}({', '.join(parts)})"
