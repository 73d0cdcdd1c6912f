"""Datatypes that reach from a call's buffer into other variables, by addresses or through COMMON.

Those variables are lent around the call, as the buffers of requests are.
"""

from collections.abc import Collection

from odyssey.ir import Ref, Routine, Symbol
from odyssey.ir.storage_layout import layout
from odyssey.normalise.mpi.handles import Handles
from odyssey.normalise.mpi.sites import Site
from odyssey.rules.mpi.constants import NAMES, name_of
from odyssey.rules.mpi.signatures import Family

Variables = list[tuple[Routine, Symbol]]

_ADDRESSES = ("MPI_GET_ADDRESS", "MPI_ADDRESS")
_STRUCTS = ("MPI_TYPE_STRUCT", "MPI_TYPE_CREATE_STRUCT")
_WITHIN_ONE = NAMES | {
    f"MPI_TYPE_{name}" for name in ("VECTOR", "INDEXED", "CREATE_SUBARRAY", "CREATE_INDEXED_BLOCK")
}


def scattered(sites: Collection[Site], handles: Handles) -> dict[Site, Variables]:
    """The calls that may have such a datatype, with all that it may hold."""
    taken = ((s.routine, s.call.args[0]) for s in sites if s.message.call in _ADDRESSES)
    addressed = list(dict.fromkeys((r, a.symbol) for r, a in taken if type(a) is Ref))
    has_structs = any(site.message.call in _STRUCTS for site in sites)
    found = {}
    for site in sites:
        types = [given for name in ("type", "recvtype") if (given := site.given(name))]
        is_derived = any(not handles.of(given) <= _WITHIN_ONE for given in types)
        is_absolute = any(name_of(actual) == "MPI_BOTTOM" for actual in site.call.args)
        if is_derived and site.signature.family is not Family.LOCAL:
            own = [(site.routine, b.symbol) for _, b in site.buffers if type(b) is Ref]
            reached = own + addressed * (is_absolute or len(addressed) > 1)
            reached += (later for pair in [*reached] * has_structs for later in _following(*pair))
            if is_absolute or len(set(reached)) > len(set(own)):
                found[site] = list(dict.fromkeys(reached))
    return found


def _following(routine: Routine, variable: Symbol) -> Variables:
    places = layout(routine)
    if not (first := places.get(variable)):
        return []
    return [
        (routine, s) for s, p in places.items() if p.area == first.area and p.start >= first.end
    ]
