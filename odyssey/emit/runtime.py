"""The run-time module: `runtime.f90.in`, with a copy of `stack.f90.in` for each element type."""

from importlib.resources import files
from string import Template

from odyssey.ir import Base, Type

RUNTIME_FILE = "odyssey_runtime.f90"

STACKS = {
    "R4": "real(4)",
    "R8": "real(8)",
    "R10": "real(extended)",
    "R16": "real(quadruple)",
    "C4": "complex(4)",
    "C8": "complex(8)",
    "C10": "complex(extended)",
    "C16": "complex(quadruple)",
    "I4": "integer(4)",
    "I8": "integer(8)",
    "L1": "logical(1)",
    "S1": "character",
}


def stack_name(type: Type) -> str:
    return f"{'S' if type.base is Base.CHARACTER else type.base.name[0]}{type.kind}"


def runtime_source() -> str:
    def each(part: str) -> str:
        copies = (Template(part).substitute(s=s.lower(), type=t) for s, t in STACKS.items())
        return "".join(copies).rstrip("\n")

    folder = files("odyssey.emit")
    data, procedures = (folder / "stack.f90.in").read_text().split("contains\n")
    file_data, file_procedures = (folder / "files.f90.in").read_text().split("contains\n")
    return Template((folder / "runtime.f90.in").read_text()).substitute(
        data=f"{each(data)}\n{file_data}".rstrip(),
        procedures=f"{each(procedures)}\n{file_procedures}".rstrip(),
        release=each("    call ${s}free\n"),
        peaks=each("    bytes = bytes + ${s}peak\n"),
    )
