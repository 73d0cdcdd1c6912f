"""OpenMP's library, as OMP_LIB and omp_lib.h declare it."""

import re

from odyssey.frontend.options import Dialect
from odyssey.frontend.resolve.kinds import of_kind
from odyssey.frontend.syntax.nodes import unsupported
from odyssey.ir import DOUBLE, TYPELESS, Base, Maker, Role, Symbol

_USE = re.compile(r"USE(?:,(?:NON_)?INTRINSIC)?(?:::)?OMP_LIB(?:_KINDS)?(,.*)?")
OMP_CONSTANTS = (
    "INTEGER,PARAMETER::OMP_LOCK_KIND=4,OMP_NEST_LOCK_KIND=8,OMP_SCHED_KIND=4,"
    "OMP_SCHED_STATIC=1,OMP_SCHED_DYNAMIC=2,OMP_SCHED_GUIDED=3,OMP_SCHED_AUTO=4,"
    "OMP_INTEGER_KIND=4,OMP_LOGICAL_KIND=4,OPENMP_VERSION=201511"
)
_ROUTINES = {
    Base.INTEGER: """GET_THREAD_NUM GET_NUM_THREADS GET_MAX_THREADS GET_NUM_PROCS GET_THREAD_LIMIT
        GET_LEVEL GET_ACTIVE_LEVEL GET_MAX_ACTIVE_LEVELS GET_TEAM_SIZE GET_ANCESTOR_THREAD_NUM""",
    Base.LOGICAL: "IN_PARALLEL GET_DYNAMIC GET_NESTED",
    Base.REAL: "GET_WTIME GET_WTICK",
    Base.TYPELESS: """SET_NUM_THREADS SET_DYNAMIC SET_NESTED SET_MAX_ACTIVE_LEVELS SET_SCHEDULE
        GET_SCHEDULE INIT_LOCK DESTROY_LOCK SET_LOCK UNSET_LOCK INIT_NEST_LOCK DESTROY_NEST_LOCK
        SET_NEST_LOCK UNSET_NEST_LOCK""",
}
_BASES = {f"OMP_{name}": base for base, names in _ROUTINES.items() for name in names.split()}
_TYPES = {Base.INTEGER: "INTEGER(4),", Base.LOGICAL: "LOGICAL(4),", Base.REAL: "REAL(8),"}
OMP_MODULE = "\n".join(
    [
        OMP_CONSTANTS,
        "LOGICAL(4),EXTERNAL::OMP_TEST_LOCK;INTEGER(4),EXTERNAL::OMP_TEST_NEST_LOCK",
        *(f"{_TYPES.get(base, '')}EXTERNAL::{name}" for name, base in _BASES.items()),
    ]
)


def without_use(text: str) -> str:
    """A statement. USE OMP_LIB becomes the declaration of its constants, unless it renames."""
    if not text.startswith("USE") or not (found := _USE.fullmatch(text)):
        return text
    return text if "=>" in (found[1] or "") else OMP_CONSTANTS


def library_routine(name: str, dialect: Dialect) -> Symbol | None:
    if not (dialect.threads and name.startswith("OMP_")):
        return None
    if name in ("OMP_TEST_LOCK", "OMP_TEST_NEST_LOCK"):
        raise unsupported(name, "Use a CRITICAL section, or OMP_SET_LOCK.")
    if (base := _BASES.get(name)) is None:
        return None
    type_ = {Base.REAL: DOUBLE, Base.TYPELESS: TYPELESS}.get(base) or of_kind(base, 4, dialect)
    return Symbol(name, type_, role=Role.INTRINSIC, origin=Maker.OPENMP)
