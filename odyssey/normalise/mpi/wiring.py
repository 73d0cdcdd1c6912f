"""Gives MPI calls their wires, and puts in what the run-time module must be told."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from odyssey.activity import roughly_varied
from odyssey.analysis.callgraph import reaching
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.diagnostics import SourceError
from odyssey.ir import Call, GlobalName, Message, Program, Purpose, Routine, Statement
from odyssey.ir.edit import edit_calls, redirected
from odyssey.ir.names import has_purpose
from odyssey.normalise.cloning import Clones, privatise
from odyssey.normalise.head_common import declaring_all_common
from odyssey.normalise.mpi.handles import Handles
from odyssey.normalise.mpi.matching import is_aligned, is_one_sided, is_point_to_point, meeting
from odyssey.normalise.mpi.pending import STARTS, Loans, Requests, needs_loans, request_classes
from odyssey.normalise.mpi.prefixes import operations, with_gathers
from odyssey.normalise.mpi.refusals import Refusal, refusal, refuse_partial_solvers
from odyssey.normalise.mpi.scattered import scattered
from odyssey.normalise.mpi.sites import Site, Stubs, edited, sites_in
from odyssey.rules.mpi.signatures import ENTER, LEAVE, Family
from odyssey.rules.mpi.stubs import ALWAYS, communicating, message_of


class Wired(NamedTuple):
    program: Program
    refusals: dict[int, list[Refusal]]  # by wire


def wired(analyses: Analyses, selection: Selection, taken: set[str]) -> Wired:
    head = selection.head
    if not communicating(analyses.program.values()):
        return Wired(analyses.program, {})
    program = _with_passive_copies(analyses, head, taken)
    found, handles = _Wiring(program, head).wired(), Handles(program, head)
    sites = [s for s in sites_in(program, head) if operations(s, handles) and not s.call.is_passive]
    if sites and _is_any_varied(sites, found.program, selection):
        # Ranks may make one reduction by different calls, so all are gathered or none.
        gathering = privatise(with_gathers(program, sites, handles), program, head, taken)
        return _Wiring(gathering, head).wired()
    return found


def _is_any_varied(sites: list[Site], program: Program, selection: Selection) -> bool:
    varied = roughly_varied(Analyses(program), selection)
    positions = {site.call.position for site in sites}
    now = (site.call for site in sites_in(program, selection.head))
    return any(call.position in positions and varied.reaches(call, *call.args) for call in now)


def _with_passive_copies(analyses: Analyses, head: GlobalName, taken: set[str]) -> Program:
    """Under a passive call, every MPI call is marked as passive too, in copies of the routines."""
    program = analyses.program
    hosts = reaching(analyses.graph, communicating(program.values()))
    clones = Clones(program, taken)

    def copying(call: Call, is_inside: bool = False) -> Call:
        if not (is_inside or call.is_passive) or call.callee_name not in hosts:
            return call
        call, callee = replace(call, is_passive=True), program[call.callee_name]
        return call if callee.rule else redirected(call, clones.name(callee, None, lambda: callee))

    def visit(routine: Routine) -> Routine:
        return edit_calls(routine, partial(copying, is_inside=routine.name not in program))

    return program | clones.descend(head, visit)


class _Wiring:
    def __init__(self, program: Program, head: GlobalName) -> None:
        self.program, self.head, self.analyses = program, head, Analyses(program)
        self.sites = {site.call: site for site in sites_in(program, head)}
        self.handles, self.stubs = Handles(program, head), Stubs(program)
        self.wires: dict[Call, int] = {}
        self.messages: dict[Call, Message] = {}
        self.refusals: dict[int, list[Refusal]] = defaultdict(list)
        self.loans = Loans(self.analyses, self.stubs)

    def wired(self) -> Wired:
        reaching_out = {
            s.call: own for s, own in scattered(self.sites.values(), self.handles).items()
        }
        for call in reaching_out:
            self._scatter(self.sites[call])
        refuse_partial_solvers(self.program, self.handles)
        for wire, sites in enumerate(meeting(self._heard(), self.handles), ALWAYS + 1):
            self._wire(sites, wire)
        for call, variables in reaching_out.items():
            self._touch(self.sites[call], ALWAYS)
            self.loans.for_datatype(self.sites[call], variables, self.wires)
        for requests in request_classes(self.sites.values(), self.analyses):
            self._follow(requests)
        for site in self.sites.values():
            if site.signature.family is Family.CREATE and self.wires:
                self._touch(site, ALWAYS)
        program = edited(self.program, self._replaced)
        program[self.head] = self._entered(program[self.head])
        program |= self.stubs.made | self.loans.made
        for name in [name for name in program if has_purpose(name, Purpose.LIMIT)]:
            program = declaring_all_common(program, Selection(name, (), (), ()))[0]  # the wires too
        return Wired(program, self.refusals)

    def _heard(self) -> list[Site]:
        """Passive calls keep to themselves, but for sends or receives that have no passive mate."""
        passive = [site for site in self.sites.values() if site.call.is_passive]
        found = [site for site in self.sites.values() if not site.call.is_passive]
        for sites in meeting(passive, self.handles):
            sends, receives = (
                any(s.signature.has(end) for s in sites) for end in ("dest", "source")
            )
            found += sites if sends != receives else ()
        return found

    def _scatter(self, site: Site) -> None:
        """Its loans read and write the buffers in its stead."""
        buffers = (k for k, each in enumerate(site.signature.arguments) if each.is_buffer)
        message = replace(
            site.message, is_scattered=True, untouched=(*buffers, *site.message.untouched)
        )
        self.sites[site.call], self.messages[site.call] = site._replace(message=message), message

    def _wire(self, sites: list[Site], wire: int) -> None:
        refusals = [found for site in sites if (found := refusal(site, self.handles))]
        is_own = not (
            refusals or any(is_point_to_point(s) or s.message.is_scattered for s in sites)
        )
        if is_own and is_aligned(sites, self.program, self.analyses.graph, self.head):
            return
        self.refusals[wire] = refusals
        for site in sites:
            self.wires[site.call] = wire
            # What a request receives is there only once it has been waited for.
            is_later = site.signature.has("request") and not is_one_sided(site)
            receives_on = () if is_later or site.message.call == "MPI_PUT" else (wire,)
            self.messages[site.call] = replace(
                site.message, is_aligned=False, sends_on=(wire,), receives_on=receives_on
            )

    def _touch(self, site: Site, *wires: int) -> None:
        message = self.messages.get(site.call, site.message)
        sends_on = tuple(sorted({*message.sends_on, *wires}))
        self.messages[site.call] = replace(message, sends_on=sends_on)

    def _follow(self, requests: Requests) -> None:
        """Sends whose messages have no derivatives need no books, nor do their waits."""
        self._refuse_unseen_buffers(requests)
        kept = [
            p for p in requests.posts if needs_loans(p) and p.signature.family is not Family.REFUSED
        ]
        wires = [self.wires[post.call] for post in requests.posts if post.call in self.wires]
        for site in requests.waits:
            if site.signature.family is Family.WAIT:
                self._touch(site, *([ALWAYS] if kept else wires))
        for post in kept:
            self._touch(post, ALWAYS)
            if post.signature.family is Family.PERSISTENT:  # it only notes where the buffer is
                untouched = (0, *post.message.untouched)
                self.messages[post.call] = replace(self.messages[post.call], untouched=untouched)
        self.loans.for_requests(requests, self.wires)

    def _refuse_unseen_buffers(self, requests: Requests) -> None:
        made = {post.message.call for post in requests.posts}
        for site in (s for s in (*requests.posts, *requests.waits) if not s.call.is_passive):
            name = site.message.call
            if name in STARTS and not any(post.endswith("_INIT") for post in made):
                what, maker = "request", "MPI_SEND_INIT or MPI_RECV_INIT"
            elif name == "MPI_GET" and site.has_reals and "MPI_WIN_CREATE" not in made:
                what, maker = "window", "MPI_WIN_CREATE"
            else:
                continue
            message = f"the {what} of this {name} is made outside the head, from unknown memory"
            advice = f"Let the head call {maker}, or name this routine in --passive."
            raise SourceError("unsupported", message, site.call.position, advice)

    def _replaced(self, routine: Routine, call: Call) -> list[Statement]:
        message = self.messages.get(call)
        return self.loans.around(
            routine, call, self.stubs.changed(self.sites[call], message) if message else call
        )

    def _entered(self, head: Routine) -> Routine:
        first, last = (
            self.stubs.ours(Message(name, sends_on=(ALWAYS,)), (), head.position)
            for name in (ENTER, LEAVE)
        )
        return replace(head, body=(first, *head.body, last))


def has_messages(program: Program) -> bool:
    return any(map(message_of, program.values()))
