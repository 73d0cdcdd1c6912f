"""Generates a head's derivatives and links them with its sources into a shared library."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from odyssey import cache, driver
from odyssey.analysis.callgraph import callees
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.emit.shim import Entry, FileFormat, shim_source
from odyssey.frontend import Options, Sources
from odyssey.ir import INTEGER, LONG, Common, Symbol
from odyssey.native.compile_flags import shared_flags
from odyssey.native.compiled_modes import COPY, MODES, ORIGINAL
from odyssey.native.compiler import Compiler, compile_sources, link
from odyssey.native.describe import as_bytes, check_setup, interface_for
from odyssey.native.interface import Interface
from odyssey.native.loading import DROP, RECORD, RELEASE, SETUP, SWAP, Binary
from odyssey.native.products import scratch_folder


@dataclass(frozen=True)
class Builder:
    """Builds the libraries of one head. Each mode is generated only once."""

    sources: Sources  # of the head, and of the setup routine
    options: Options
    request: driver.Request
    setup: str  # a routine to call before the head, or ""
    compiler: Compiler
    _outputs: dict[str, driver.Output] = field(default_factory=dict, init=False)

    @cached_property
    def interface(self) -> Interface:
        return interface_for(self.sources.program, self.request)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Those from reading the sources, and from the modes generated so far."""
        generated = (d for output in self._outputs.values() for d in output.diagnostics)
        return tuple(dict.fromkeys((*self.sources.diagnostics, *generated)))

    @property
    def _file_format(self) -> FileFormat:
        return FileFormat(self.options.byte_order, self.options.record_marker)

    def _output(self, mode: str) -> driver.Output:
        if mode not in self._outputs:
            request = replace(self.request, guards_kinds=False, **MODES[mode].request)
            generate = driver.generate_copy if mode == COPY else driver.generate
            self._outputs[mode] = generate(self.sources.program, request)
        return self._outputs[mode]

    def build(self, modes: Sequence[str], widened: Sequence[int] = ()) -> Binary:
        """One library with all these modes. Reals of the `widened` kinds are made quadruple."""
        interface = self.interface
        files: dict[str, str] = {}
        entries: dict[str, Entry] = {}
        saved: tuple[Common, ...] = ()
        if self.setup:
            routine = self.sources.program[self.setup.upper()]
            check_setup(routine)
            entries[SETUP] = Entry(routine.source_name)
        for mode in modes:
            if mode == ORIGINAL:
                entries[mode] = Entry(interface.head, interface.arguments, bool(interface.result))
                continue
            output = self._output(mode)
            files |= output.files
            saved += tuple(as_bytes(block, count) for block, count in output.saved)
            if mode == COPY:
                entries[mode] = Entry(output.routine, interface.arguments, bool(interface.result))
                continue
            derivatives = interface.named * len(MODES[mode].derivatives)
            derivatives += (Symbol("NDIR", INTEGER),) * ("vector" in MODES[mode].request)
            entries[mode] = Entry(output.routines[-1], interface.arguments + derivatives)
            if len(output.routines) > 1:
                entries[RECORD] = Entry(output.routine, interface.arguments)
                entries[SWAP] = Entry("ODYSSEY_SWAP_TAPE", (Symbol("HANDLE", LONG),))
                entries[DROP] = Entry("ODYSSEY_DROP_TAPE", (Symbol("HANDLE", LONG),))
            entries[RELEASE] = Entry("ODYSSEY_RELEASE")
        if self._file_format != FileFormat() and not self.compiler.family.sets_file_format:
            raise UsageError("-fconvert and -frecord-marker need gfortran here. Name it in FC.")
        files["odyssey_shim.f90"] = shim_source(
            interface.with_blocks(saved), list(entries.values()), self._file_format
        )
        flags = shared_flags(self.options, widened)
        compiler = replace(self.compiler, flags=(*self.compiler.flags, *flags))
        objects = compile_sources(compiler, self.sources.files, self.sources.included, self.options)
        called = {str(name) for r in self.sources.program.values() for name in callees(r)}
        image = link(compiler, files, objects, called)
        cache.trim()
        spends_tape = any(self._output(mode).spends_tape for mode in modes if mode != ORIGINAL)
        integer_bytes = self.options.dialect.integer
        return Binary(image, tuple(entries), saved, integer_bytes, spends_tape, scratch_folder)
