"""Sets as the bits of an int, so that a step of a dataflow analysis does not copy a table."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Member = TypeVar("Member", bound=Hashable)


class Numbering(Generic[Member]):
    """Gives each member a bit when it is first met."""

    def __init__(self, first: Iterable[Member] = ()) -> None:
        self._members = list(dict.fromkeys(first))
        self._numbers = {member: number for number, member in enumerate(self._members)}

    def __len__(self) -> int:
        return len(self._members)

    def bit(self, member: Member) -> int:
        if (number := self._numbers.get(member)) is None:
            number = self._numbers[member] = len(self._members)
            self._members.append(member)
        return 1 << number

    def bits(self, members: Iterable[Member]) -> int:
        found, numbers = 0, self._numbers
        for member in members:
            found |= 1 << numbers[member] if member in numbers else self.bit(member)
        return found

    def has(self, bits: int, member: Member) -> bool:
        return member in self._numbers and bool(bits >> self._numbers[member] & 1)

    def among(self, bits: int, members: Iterable[Member]) -> list[Member]:
        """Those of the members that are in the set."""
        numbers = self._numbers
        return [m for m in members if m in numbers and bits & 1 << numbers[m]] if bits else []

    def members(self, bits: int) -> list[Member]:
        return [self._members[k] for k, digit in enumerate(f"{bits:b}"[::-1]) if digit == "1"]
