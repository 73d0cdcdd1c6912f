"""The Fortran compiler, f2py and the linker, with their products cached by content."""

import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from odyssey import cache
from odyssey.diagnostics import SourceError, UsageError
from odyssey.frontend import Options, Sources
from odyssey.frontend.source.files import is_free_form
from odyssey.native.compile_flags import source_flags
from odyssey.native.families import GFORTRAN, Family, family_of
from odyssey.native.loading import MODULE
from odyssey.native.products import cached, fingerprint
from odyssey.runtime import HEAP_FILE, MPI_FILE, RUNTIME_FILE, THREADS_FILE

_MPI_BLOCKS = "mpi_fortran_*; mpipriv*; mpifcmb*;"  # MPI must see the COMMON of MPI_IN_PLACE
Modules = dict[str, bytes]  # the compiler's files for the user's modules, by name
_HERE = Path(__file__).parent
_LINEAR_ALGEBRA = (
    "-llapack -lblas",
    "-lopenblas",
    "-l:liblapack.so.3 -l:libblas.so.3",  # without the packages for developers
    "-lblas",
)
_NO_COMPILER = (
    "Install gfortran with `apt-get install gfortran`, `conda install -c conda-forge gfortran` or "
    "`brew install gcc`, or name yours in the variable FC. Generating code needs no compiler."
)


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    flags: tuple[str, ...]
    libraries: tuple[str, ...]  # arguments for the linker
    stamp: tuple[tuple[int, int], ...]  # the size and time of the compiler and of each library
    family: Family
    wrapped: tuple[str, ...] = ()  # the compiler's own command, where `command` is MPI's wrapper


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UsageError(f"{variable} cannot be split into words: {error}.") from None


def find_compiler(
    flags: Sequence[str], libraries: Sequence[str | Path], folders: Sequence[Path]
) -> Compiler:
    """The compiler that FC names, with these flags. A library is a name or a file."""
    name, *arguments = _words("FC") or ["gfortran"]
    program = shutil.which(name)
    if program is None:
        message = f"there is no Fortran compiler: {name} was not found"
        raise SourceError("no-compiler", message, advice=_NO_COMPILER)
    folders = [folder.absolute() for folder in folders]
    files = [Path(program)]
    # -Wl would split a folder's name at its commas.
    linked = [w for f in folders for w in (f"-L{f}", "-Xlinker", "-rpath", "-Xlinker", str(f))]
    for library in map(Path, libraries):
        if library.suffix in (".a", ".o", ".so", ".dylib") or len(library.parts) > 1:
            if not library.is_file():
                raise UsageError(f"There is no library {library}.")
            files.append(library.absolute())
            linked.append(str(library.absolute()))
        else:
            files += (file for folder in folders for file in sorted(folder.glob(f"lib{library}.*")))
            linked.append(f"-l{library}")
    command = os.path.abspath(program), *arguments
    stamp = tuple((file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    family = _family(command, stamp[0])
    return Compiler(
        command,
        (*family.flags, *flags),
        tuple(linked),
        stamp,
        family,
    )


def with_linear_algebra(compiler: Compiler) -> Compiler:
    """With the system's LAPACK and BLAS, after the libraries that the user has named."""

    def find(path: Path) -> None:
        (source := path.parent / "empty.f").write_text("      SUBROUTINE EMPTY\n      END\n")
        for choice in _LINEAR_ALGEBRA:
            with suppress(SourceError):
                linking = "-shared", source, *compiler.libraries, *choice.split(), "-o", "empty.so"
                _run([*compiler.command, *linking], "link", path.parent)
                path.write_text(choice)
                return
        raise SourceError("link-error", "there is no BLAS")  # which is not cached

    try:
        found = cached("blas", compiler, find).decode().split()
    except SourceError:
        return compiler  # the user's own may be enough; if not, loading names what is missing
    return replace(compiler, libraries=(*compiler.libraries, *found))


def with_mpi(compiler: Compiler) -> Compiler:
    """MPI's wrapper in place of the compiler."""
    name, *arguments = _words("MPIFC") or ["mpif90"]
    if (program := shutil.which(name)) is None:
        advice = "Install MPI, as with `apt-get install libopenmpi-dev`, or name yours in MPIFC."
        message = f"the sources call MPI, and {name} was not found"
        raise SourceError("no-compiler", message, advice=advice)
    stamp = os.stat(program).st_size, os.stat(program).st_mtime_ns
    command = os.path.abspath(program), *arguments
    return replace(
        compiler, command=command, stamp=(*compiler.stamp, stamp), wrapped=compiler.command
    )


def _family(command: Sequence[str], stamp: object) -> Family:
    def ask(path: Path) -> None:
        path.write_bytes(_run([*command, "--version"], f"run {command[0]}").encode())

    return family_of(cached("version", (command, stamp), ask).decode())


def _run(command: Sequence[object], task: str, folder: Path | None = None) -> str:
    """Returns what it printed."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | {"LANGUAGE": "en"},  # the linker's words are read
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = "\n".join((done.stderr or done.stdout).strip().splitlines()[:20])
        raise SourceError("build-failed", f"could not {task}", advice=said)
    return done.stdout + done.stderr


def compile_sources(
    compiler: Compiler, sources: Sources, options: Options, replacements: Mapping[Path, str]
) -> tuple[list[bytes], Modules]:
    """An object for each of the user's files, read as Odyssey read it, and their modules."""
    folders = [*options.include_dirs, *(file.parent for file in sources.included)]
    flags = [
        f"-ffixed-line-length-{options.line_length or 'none'}",
        *(f"-I{folder}" for folder in dict.fromkeys(folders)),
        *(f"-D{define}" for define in options.defines),
        *source_flags(options),
        *compiler.flags,
    ]
    shared, family, modules = (
        (compiler, flags, fingerprint(sources.included)),
        compiler.family,
        Modules(),
    )

    def compile_one(file: Path) -> tuple[bytes, Modules]:
        form = family.preprocessed if options.is_preprocessed(file) else family.fixed_form
        if is_free_form(file):
            form = (*family.free_form, "-cpp" if options.is_preprocessed(file) else "-nocpp")

        def make(path: Path) -> None:
            folder, source = path.parent, os.path.join(".", file)
            _write(folder, modules)
            if file in replacements:
                _write(folder, {file.name: replacements[file].encode("latin-1")})
                source = str(folder / file.name)
            command = [*compiler.command, f"-I{folder}", *flags, *form, "-c", source]
            _run([*command, f"-I{file.parent}", "-J", folder, "-o", path], f"compile {file}")
            made = {m.name: m.read_bytes() for m in folder.glob("*mod") if m.name not in modules}
            path.write_bytes(pickle.dumps((path.read_bytes(), made)))

        own = form, file.absolute(), fingerprint([file]), replacements.get(file)
        found: tuple[bytes, Modules] = pickle.loads(
            cached("source.o", (shared, own, cache.key(b"", *modules.values())), make)
        )
        return found

    objects = {}
    for file in (file for file in sources.files if file in sources.with_modules):
        objects[file], made = compile_one(file)
        modules |= made
    others = [file for file in sources.files if file not in objects]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects |= {
            file: made[0] for file, made in zip(others, pool.map(compile_one, others), strict=True)
        }
    return [objects[file] for file in sources.files], modules


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).write_bytes(data)


def python_abi() -> tuple[str, str]:
    """What an extension module depends on, beyond the Python version that every cache key has."""
    return np.__version__, sysconfig.get_platform()


def _bridge(compiler: Compiler) -> bytes:
    """The wrapper that f2py writes, and the guard, as one object. Meson would take much longer."""
    own = [_HERE / "bridge.pyf", _HERE / "guard.c"]
    support = Path(np.__file__).parent / "f2py" / "src"
    headers = [sysconfig.get_path("include"), np.get_include(), support]
    has_threads = compiler.family is GFORTRAN and "-fopenmp" in compiler.flags

    def make(path: Path) -> None:
        _run([sys.executable, "-m", "numpy.f2py", own[0]], "run f2py", path.parent)
        c = _words("CC") or (
            compiler.wrapped or compiler.command if compiler.family.compiles_c else ["cc"]
        )
        flags = ["-w", "-fPIC", "-r", "-nostdlib", *(f"-I{folder}" for folder in headers)]
        flags.append(f'-DRUNTIME="{compiler.family.name}.h"')
        flags += ["-DWITH_LIBGOMP"] * has_threads
        sources = [f"{MODULE}module.c", support / "fortranobject.c", own[1]]
        task = "compile f2py's wrapper, which needs a C compiler and Python's headers (python3-dev)"
        _run([*c, *flags, *sources, "-o", path], task, path.parent)

    return cached("bridge.o", (python_abi(), compiler.family, has_threads), make)


def _wrapping(family: Family) -> list[str]:
    """Arguments for the linker, which send calls of the run-time library to the guard."""
    text = (_HERE / f"{family.name}.h").read_text()
    names = re.findall(r"(?m)^(?:WRAP\([^,]+, |BEGIN\w*\()(\w+)", text)
    return [f"-Wl,--wrap={name}" for name in names]


def _compile_generated(
    compiler: Compiler, generated: Mapping[str, str], modules: Modules, folder: Path
) -> list[bytes]:
    """An object for each file. They use the user's modules and the run-time ones."""
    fortran, task = [*compiler.command, *compiler.flags], "compile the generated code"
    for name, text in generated.items():
        (folder / name).write_text(text, encoding="latin-1")
    run_time = RUNTIME_FILE, THREADS_FILE, MPI_FILE, HEAP_FILE
    ours = {name: generated[name] for name in run_time if name in generated}

    def make_interface(name: str, path: Path) -> None:
        _run([*fortran, "-fsyntax-only", f"-I{folder}", folder / name], task, path.parent)

    for name in ours:
        interface, key = Path(name).with_suffix(".mod").name, (compiler, ours)
        (folder / interface).write_bytes(cached(interface, key, partial(make_interface, name)))
    _write(folder, modules)
    used = cache.key(b"", *modules.values())

    def compile_one(name: str) -> bytes:
        return cached(
            "generated.o",
            (compiler, generated[name], ours, used),
            lambda path: _run([*fortran, "-c", name, "-J", path.parent, "-o", path], task, folder),
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(compile_one, generated))


def link(
    compiler: Compiler,
    generated: Mapping[str, str],
    objects: Sequence[bytes],
    called: Collection[str],
    modules: Modules,
) -> bytes:
    """An extension module of generated files, in compile order, and objects.

    Only its entry point is visible, so what the shim does not reach is dropped: main programs,
    and routines that call what is absent. Of two routines with one name the first is kept.
    `called` names the routines that the head reaches.
    """

    def make(path: Path) -> None:
        folder = path.parent
        fortran = [*compiler.command, *compiler.flags]
        codes = [
            _bridge(compiler),
            *_compile_generated(compiler, generated, modules, folder),
            *objects,
        ]
        (folder / "exports").write_text(f"{{ global: PyInit_{MODULE}; {_MPI_BLOCKS} local: *; }};")
        hide = "-Wl,--version-script=exports,--gc-sections,--allow-multiple-definition"
        if sys.platform == "darwin":
            hide = f"-Wl,-exported_symbol,_PyInit_{MODULE},-dead_strip,-undefined,dynamic_lookup"
        files = [folder / f"{number}.o" for number in range(len(codes))]
        for file, code in zip(files, codes, strict=True):
            file.write_bytes(code)
        inputs = [*files, *compiler.libraries, *_wrapping(compiler.family)]
        command = [*fortran, "-shared", hide, *inputs, "-o", path]
        if not compiler.family.drops_routines:
            unreached = _undefined(command, folder) - {f"{name.lower()}_" for name in called}
            command += (f"-Wl,--defsym={name}=odyssey_absent" for name in sorted(unreached))
        _run(command, "link", folder)

    linked = compiler, dict(generated), cache.key(*objects), python_abi()
    return cached("library.so", linked, make)


def _undefined(linking: Sequence[object], folder: Path) -> set[str]:
    """The symbols of the Fortran routines that this link lacks."""
    said = _run([*linking, "-Wl,-z,defs,--warn-unresolved-symbols"], "link", folder)
    return set(re.findall(r"undefined (?:reference to .|symbol: )(\w+_)\b", said))
