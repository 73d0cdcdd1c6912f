"""The names of routines and COMMON blocks, which the whole program shares.

The user's are strings. Ours say what they were made from and why, and are spelt only at linking.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Purpose(Enum):
    CASE = auto()  # a routine for constant arguments; unless it is derived, calls go to the user's
    VARIANT = auto()  # a routine under one pattern of activity
    FORWARD = auto()  # a variant's forward sweep
    BACKWARD = auto()
    REPLAY = auto()  # the part of a checkpointed loop's backward sweep that runs steps again
    HEAD = auto()  # the head, where it is split like a callee
    TANGENT = auto()  # the head's tangent, where it is differentiated in turn
    LOOP = auto()  # a checkpointed loop, outlined
    LIMIT = auto()  # the step of a fixed-point loop, repeated for the derivative
    STEP = auto()  # the body of either
    TEAM = auto()  # a parallel region, outlined
    SOLVER = auto()  # a linear solver with its rule, and the routines of that rule
    STUB = auto()  # stands for the user's compiled routine, which calls of it go to
    LOGGED = auto()  # calls such a routine, or in a replay gives what it gave
    SAVED = auto()  # a block for a routine's SAVE variables
    DATA = auto()  # the BLOCK DATA for those
    START = auto()  # a twin of either, which keeps the first values
    EQUIVALENCE = auto()  # a block for local variables that share storage
    BROADCAST = auto()  # a block through which one thread hands a variable to its team
    FILES = auto()  # a block for the data that passes through files
    WIRE = auto()  # a block that stands for the MPI messages that may meet
    MESSAGES = auto()  # a routine that is put in around an MPI call, or in its place
    MODULE = auto()  # a block for the copy of a module variable
    TOP = auto()  # a block for how far the planes of a region are used
    OUTER = auto()  # a block for what an outer routine passes to the core
    SHADOW = auto()  # a block for the derivatives of another


class OwnName(NamedTuple):
    base: GlobalName
    purpose: Purpose
    detail: int | str = ""  # tells it from others of the same base and purpose

    def __str__(self) -> str:
        return f"{self.base}:{self.purpose.name.lower()}{self.detail}"


GlobalName = str | OwnName

FILE_STORES = OwnName("", Purpose.FILES)


def has_purpose(name: GlobalName | None, purpose: Purpose) -> bool:
    return type(name) is OwnName and name.purpose is purpose


def root_of(name: GlobalName) -> str:
    """The user's name from which it comes."""
    return name if isinstance(name, str) else root_of(name.base)


def as_identifier(wish: str) -> str:
    """A symbol is named as the user would name it, which may be `MODULE::F%H`."""
    return wish.rpartition(":")[2].replace("%", "_")


def stub_of(name: str) -> OwnName:
    return OwnName(name, Purpose.STUB)


def holds_files(block: object) -> bool:
    """Whether it is the block of the stores for files, or one of their shadows."""
    return block == FILE_STORES or (type(block) is OwnName and holds_files(block.base))
