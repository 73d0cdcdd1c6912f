"""From a head in its sources to libraries."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from odyssey import driver
from odyssey.analysis.selection import select
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.emit.shim import Entry, shim_source
from odyssey.frontend import Options, Sources
from odyssey.ir import INTEGER, Symbol
from odyssey.native.compiler import Compiler, compile_sources, link
from odyssey.native.describe import describe
from odyssey.native.interface import Interface
from odyssey.native.loading import RECORD, RELEASE, SETUP, Binary
from odyssey.native.modes import MODES, ORIGINAL


@dataclass(frozen=True)
class Builder:
    sources: Sources  # of the head, and of the setup routine
    options: Options
    request: driver.Request
    setup: str  # a routine to call before the head, or ""
    compiler: Compiler
    _outputs: dict[str, driver.Output] = field(default_factory=dict, init=False)

    @cached_property
    def interface(self) -> Interface:
        program, request = self.sources.program, self.request
        selection = select(program, request.head, request.wrt, request.of)
        sizes = driver.given_sizes(program, program[selection.head], request.sizes)
        return describe(program, selection, sizes)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Of reading, and of the modes generated so far."""
        generated = (d for output in self._outputs.values() for d in output.diagnostics)
        return tuple(dict.fromkeys((*self.sources.diagnostics, *generated)))

    def _output(self, mode: str) -> driver.Output:
        if mode not in self._outputs:
            request = replace(self.request, **MODES[mode].request)
            self._outputs[mode] = driver.generate(self.sources.program, request)
        return self._outputs[mode]

    def build(self, modes: Sequence[str], widened: Sequence[int] = ()) -> Binary:
        """One library with all these modes. Reals of the `widened` kinds are made quadruple."""
        interface = self.interface
        files: dict[str, str] = {}
        entries: dict[str, Entry] = {}
        if self.setup:
            routine = self.sources.program[self.setup.upper()]
            if routine.formals or routine.is_main:
                raise UsageError(
                    f"The setup, {routine.name}, must be a subroutine of no arguments."
                )
            entries[SETUP] = Entry(routine.source_name)
        for mode in modes:
            if mode == ORIGINAL:
                entries[mode] = Entry(interface.head, interface.arguments, bool(interface.result))
                continue
            output = self._output(mode)
            files |= output.files
            derivatives = interface.named * len(MODES[mode].derivatives)
            derivatives += (Symbol("NDIR", INTEGER),) * ("vector" in MODES[mode].request)
            entries[mode] = Entry(output.routines[-1], interface.arguments + derivatives)
            if len(output.routines) > 1:
                entries[RECORD] = Entry(output.routine, interface.arguments)
            entries[RELEASE] = Entry("ODYSSEY_RELEASE")
        files["odyssey_shim.f90"] = shim_source(interface, list(entries.values()))
        flags = [f"-freal-{kind}-real-16" for kind in widened]
        if self.options.real8:
            flags.append("-fdefault-real-16" if widened else "-fdefault-real-8")
        compiler = replace(self.compiler, flags=(*self.compiler.flags, *flags))
        objects = compile_sources(compiler, self.sources.files, self.sources.included, self.options)
        return Binary(link(compiler, files, objects), tuple(entries))
