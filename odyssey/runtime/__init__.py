"""The run-time module: `runtime.f90.in` and its parts, `stack.f90.in` once for each type."""

from collections.abc import Iterable
from importlib.resources import files
from string import Template

from odyssey.ir import INTEGER, Base, Maker, Type

RUNTIME_FILE = "odyssey_runtime.f90"
MPI_FILE = "odyssey_mpi.f90"  # only for programs that use MPI
THREADS_FILE = "odyssey_threads.f90"
HEAP_FILE = "odyssey_heap.f90"
MODULES = {
    Maker.RUNTIME: "ODYSSEY_RUNTIME",
    Maker.MESSAGES: "ODYSSEY_MPI",
    Maker.THREADS: "ODYSSEY_THREADS",
}

STACKS = {
    "R4": "real(4)",
    "R8": "real(8)",
    "R10": "real(extended)",
    "R16": "real(quadruple)",
    "C4": "complex(4)",
    "C8": "complex(8)",
    "C10": "complex(extended)",
    "C16": "complex(quadruple)",
    "I1": "integer(1)",
    "I4": "integer",  # which holds our own integers, whatever a flag makes of them
    "I8": "integer(8)",
    "L1": "logical(1)",
    "S1": "character",
}

# Each has data, `contains`, and procedures.
_FILES = ("file_bytes", "file_fields", "file_formats", "files", "file_old_calls")
_PARTS = ("chunks", "stack", "spill", "checkpoints", *_FILES, "kept", "limits", "owned", "crew")
_MPI_PARTS = ("communicators", "buffers", "events", "requests", "waits", "collectives", "linear")
_FOR_EACH_STACK = {
    "components": "    $type, allocatable :: $s(:)\n",
    "closes": "    case ($k); call move_alloc($s, now%$s); stacks(k)%top = ${s}top\n",
    "opens": "    case ($k); call move_alloc(now%$s, $s); ${s}top = stacks(k)%top\n"
    "      ${s}max = stacks(k)%most\n",
    "takes": "    case ($k); allocate (it%$s(length), stat=status)\n"
    "      if (status == 0) it%address = c_loc(it%$s(1))\n",
    "drops": "    case ($k); deallocate (it%$s)\n",
    "tops": "    positions($k) = ${s}top\n",
}


def stored_type(type: Type) -> Type:
    """The type in which the tape holds a value, and so the type of a view's elements."""
    if type.base is Base.LOGICAL:
        return Type(Base.LOGICAL, 1, "LOGICAL*1")
    is_short = type.kind == 2 or type.is_below_default
    return INTEGER if type.base is Base.INTEGER and is_short else type


def stack_name(type: Type) -> str:
    return f"{'S' if type.base is Base.CHARACTER else type.base.name[0]}{type.kind}"


def watcher_name(type: Type) -> str:
    """The routine that looks at a derivative of this type, to tell whether it has converged."""
    return f"{stack_name(type)}WATCH"


def is_watcher(name: str) -> bool:
    return name in (f"{stack}WATCH" for stack in STACKS)


def _template(name: str) -> str:
    return files("odyssey.runtime").joinpath(*f"{name}.f90.in".split("/")).read_text()


def runtime_files(*, with_mpi: bool = False, with_threads: bool = False) -> dict[str, str]:
    """In compile order."""
    found = {RUNTIME_FILE: runtime_source()}
    if with_threads:
        found[THREADS_FILE] = _template("threads")
    if with_mpi:
        found[MPI_FILE] = _module("mpi/module", (_halves(f"mpi/{name}") for name in _MPI_PARTS))
    return found


def _halves(part: str) -> list[str]:
    return _template(part).split("contains\n", 1)


def _module(name: str, parts: Iterable[Iterable[str]]) -> str:
    """Each part is its data and its procedures."""
    data, procedures = ("\n".join(map(str.rstrip, halves)) for halves in zip(*parts, strict=True))
    return Template(_template(name)).substitute(data=data, procedures=procedures)


def heap_source() -> str:
    return _template("heap")


def runtime_source() -> str:
    def each(part: str, kinds: str = "RCILS") -> str:
        copies = (
            Template(part).substitute(s=name.lower(), type=type, k=k)
            for k, (name, type) in enumerate(STACKS.items(), 1)
            if name[0] in kinds
        )
        return "".join(copies).rstrip("\n")

    lists = {name: each(line) for name, line in _FOR_EACH_STACK.items()} | {"stacks": len(STACKS)}
    lists["watchers"] = each(_template("watcher"), "RC")
    parts = (
        [each(h) if name == "stack" else Template(h).safe_substitute(lists) for h in _halves(name)]
        for name in _PARTS
    )
    return _module("runtime", parts)
