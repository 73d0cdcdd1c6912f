"""Which MPI calls may meet on different ranks."""

from collections.abc import Collection, Iterable
from functools import cache
from itertools import combinations

from odyssey.analysis.callgraph import CallGraph, reaching
from odyssey.graphs import Partition
from odyssey.ir import Block, Body, Call, Do, GlobalName, If, Loop, Program, Statement
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bodies, escapes, exit_tags
from odyssey.normalise.mpi.handles import ANY, Handles, Values, may_be_equal
from odyssey.normalise.mpi.sites import Site
from odyssey.rules.mpi.constants import REAL_TYPES, UNTYPED

_MANY = 2


def is_one_sided(site: Site) -> bool:
    return site.signature.has("displacement") or site.message.call == "MPI_WIN_CREATE"


def is_point_to_point(site: Site) -> bool:
    return any(map(site.signature.has, ("dest", "source", "message")))


def meeting(sites: Iterable[Site], handles: Handles) -> list[list[Site]]:
    """Classes of the calls that move reals, such that no message goes from one to another."""

    @cache
    def values(site: Site, *names: str) -> Values:
        given = site.given(*names)
        return handles.of(given) if given else ANY

    def agree(first: Site, second: Site, name: str) -> bool:
        return may_be_equal(values(first, name), values(second, name))

    def passes(sender: Site, receiver: Site) -> bool:
        tags = values(sender, "tag"), values(receiver, "recvtag", "tag")
        is_named = any(type(tag) is str for each in tags for tag in each)
        receives = receiver.signature.has("source") or receiver.signature.has("message")
        return sender.signature.has("dest") and receives and (is_named or may_be_equal(*tags))

    def may_meet(first: Site, second: Site) -> bool:
        if is_one_sided(first) or is_one_sided(second):
            return is_one_sided(first) and is_one_sided(second)
        if not (first.has_reals and second.has_reals):  # reals in disguise must be declared so
            types = [values(site, "type") | values(site, "recvtype") for site in (first, second)]
            if not types[0] & types[1] & (REAL_TYPES | UNTYPED):
                return False
        if is_point_to_point(first) or is_point_to_point(second):
            return agree(first, second, "comm") and (passes(first, second) or passes(second, first))
        is_reduction = (
            first.signature.has("op") and first.message.is_exact and second.message.is_exact
        )
        compared = ["comm", "root", "op", *["count"] * is_reduction]
        return first.message.call == second.message.call and all(
            agree(first, second, name) for name in compared
        )

    moving = [site for site in sites if site.buffers or site.message.is_scattered]
    classes = Partition[Site]()
    for first, second in combinations(moving, 2):
        if (first.has_reals or second.has_reals) and may_meet(first, second):
            classes.join(first, second)
    found: dict[Site, list[Site]] = {}
    for site in moving:
        found.setdefault(classes.leader(site), []).append(site)
    return [sites for sites in found.values() if any(site.has_reals for site in sites)]


def is_aligned(
    sites: Collection[Site], program: Program, graph: CallGraph, head: GlobalName
) -> bool:
    """Whether each of these collectives meets only itself, reached by the same calls.

    All ranks make equally many of them. So if only one choice in the program decides how many, all
    ranks have made it alike.
    """
    members = {site.call for site in sites}
    hosts = reaching(graph, {site.routine.name for site in sites})
    known: dict[GlobalName, int | None] = {}

    def in_body(body: Body) -> int | None:
        """How many choices there are; None if it reaches none of the calls."""
        counts = [count for count in map(choices, body) if count is not None]
        return sum(counts) if counts else None

    def choices(statement: Statement) -> int | None:
        if type(statement) is Call:
            if statement in members or (name := statement.callee_name) not in hosts:
                return 0 if statement in members else None
            if name not in known:
                known[name] = _MANY  # for a recursion
                known[name] = in_body(program[name].body)
            return known[name]
        inner = [count for count in map(in_body, bodies(statement)) if count is not None]
        return _with_own_choices(statement, inner) if inner else None

    return (in_body(program[head].body) or 0) < _MANY


def _with_own_choices(statement: Statement, inner: list[int]) -> int:
    if type(statement) is If:
        return len(inner) + sum(inner)
    if type(statement) is Block:
        is_loop = len(statement.body) == 1 and isinstance(statement.body[0], Do | Loop)
        return inner[0] + (statement.tag in exit_tags(statement.body) and not is_loop)
    if inner[0]:
        return _MANY
    limits = (statement.start, statement.stop, statement.step) if type(statement) is Do else [None]
    return int(None in map(integer_value, limits) or escapes(bodies(statement)[0]))
