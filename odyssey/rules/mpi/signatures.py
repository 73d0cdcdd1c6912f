"""The arguments of MPI's routines. One that is not here is like any routine without source.

An argument is read, unless `>` marks it as written, `<>` as both, or `_` as neither. An array has
brackets, which name the argument that counts its items. The error code follows them all.
"""

import re
from enum import Enum, auto
from typing import NamedTuple


class Family(Enum):
    LOCAL = auto()  # it moves none of the user's data
    CREATE = auto()  # the same, and it makes a communicator
    POINT = auto()  # it sends to one rank, receives from one, or both
    PERSISTENT = auto()  # it makes a request that does so each time that it is started
    WAIT = auto()  # it starts, completes or frees requests
    COLLECTIVE = auto()
    REFUSED = auto()  # it can have no derivative, and fills its buffer at some later call
    OURS = auto()  # see `normalise/mpi`


class Argument(NamedTuple):
    name: str
    is_read: bool
    is_written: bool
    size: str | None  # None for a scalar, and empty where no one argument gives it

    @property
    def is_buffer(self) -> bool:
        return self.name in ("sendbuf", "recvbuf", "buffer")


class Signature(NamedTuple):
    family: Family
    arguments: tuple[Argument, ...]

    def place(self, name: str) -> int | None:
        return next((k for k, each in enumerate(self.arguments) if each.name == name), None)

    def has(self, name: str) -> bool:
        return self.place(name) is not None

    def place_of_keyword(self, keyword: str) -> int | None:
        """For the standard's names in the calls that move data, and the most usual others."""
        names = keyword.lower(), *_KEYWORDS.get(keyword.lower(), "").split()
        return next((self.place(name) for name in names if self.has(name)), None)


_KEYWORDS = {
    "ierror": "error",
    "buf": "buffer sendbuf recvbuf",
    "datatype": "type",
    "sendtype": "type",
    "sendtypes": "types",
    "sendcount": "count",
    "sendcounts": "counts",
    "sdispls": "displs",
    "displs": "rdispls",
    "recvcount": "count",
    "recvcounts": "counts",
    "sendtag": "tag",
    "incount": "count",
    "outcount": "done",
    "array_of_requests": "request",
    "array_of_statuses": "status",
    "array_of_indices": "indices",
    "comm": "handle",
    "rank": "answer",
    "size": "answer",
    "errorcode": "number",
}

_SEND = "sendbuf[count] count type dest tag comm"
_RECEIVE = ">recvbuf[count] count type source tag comm"
_REDUCE = "sendbuf[count] >recvbuf[count] count type op"
_PIECES = "counts[] displs[] type"
_GOT_PIECES = ">recvbuf[] recvcounts[] rdispls[] recvtype"
_COLLECTIVES = {
    "BCAST": "<>buffer[count] count type root comm",
    "GATHER": "sendbuf[count] count type >recvbuf[] recvcount recvtype root comm",
    "GATHERV": f"sendbuf[count] count type {_GOT_PIECES} root comm",
    "SCATTER": "sendbuf[] count type >recvbuf[recvcount] recvcount recvtype root comm",
    "SCATTERV": f"sendbuf[] {_PIECES} >recvbuf[recvcount] recvcount recvtype root comm",
    "ALLGATHER": "sendbuf[count] count type >recvbuf[] recvcount recvtype comm",
    "ALLGATHERV": f"sendbuf[count] count type {_GOT_PIECES} comm",
    "ALLTOALL": "sendbuf[] count type >recvbuf[] recvcount recvtype comm",
    "ALLTOALLV": f"sendbuf[] {_PIECES} {_GOT_PIECES} comm",
    "ALLTOALLW": "sendbuf[] counts[] displs[] types[] >recvbuf[] recvcounts[] rdispls[] "
    "recvtypes[] comm",
    "REDUCE": f"{_REDUCE} root comm",
    "ALLREDUCE SCAN EXSCAN": f"{_REDUCE} comm",
    "REDUCE_SCATTER": "sendbuf[] >recvbuf[] counts[] type op comm",
    "REDUCE_SCATTER_BLOCK": "sendbuf[] >recvbuf[] count type op comm",
}
_REMOTE = "count type rank displacement targetcount targettype"
_TABLE = {
    Family.POINT: {
        "SEND SSEND BSEND RSEND": _SEND,
        "ISEND ISSEND IBSEND IRSEND": f"{_SEND} >request",
        "RECV": f"{_RECEIVE} >status[]",
        "IRECV": f"{_RECEIVE} >request",
        "SENDRECV": "sendbuf[count] count type dest tag "
        ">recvbuf[recvcount] recvcount recvtype source recvtag comm >status[]",
        "SENDRECV_REPLACE": "<>buffer[count] count type dest tag source recvtag comm >status[]",
    },
    Family.PERSISTENT: {
        "SEND_INIT SSEND_INIT BSEND_INIT RSEND_INIT": f"{_SEND} >request",
        "RECV_INIT": f"{_RECEIVE} >request",
    },
    Family.WAIT: {
        "START REQUEST_FREE": "<>request",
        "STARTALL": "count <>request[count]",
        "WAIT": "<>request >status[]",
        "TEST": "<>request >flag >status[]",
        "REQUEST_GET_STATUS": "request >flag >status[]",
        "WAITALL": "count <>request[count] >status[count]",
        "TESTALL": "count <>request[count] >flag >status[count]",
        "WAITANY": "count <>request[count] >index >status[]",
        "TESTANY": "count <>request[count] >index >flag >status[]",
        "WAITSOME TESTSOME": "count <>request[count] >done >indices[count] >status[count]",
    },
    Family.COLLECTIVE: _COLLECTIVES,
    # A window is taken for a request, which each call that synchronises it may complete.
    Family.REFUSED: {
        **{re.sub(r"\b(?=\w)", "I", n): f"{text} >request" for n, text in _COLLECTIVES.items()},
        "MRECV": ">recvbuf[count] count type <>message >status[]",
        "IMRECV": ">recvbuf[count] count type <>message >request",
        "WIN_CREATE": "<>buffer[] size unit info comm >request",
        "GET": f">recvbuf[count] {_REMOTE} request",
        "PUT": f"sendbuf[count] {_REMOTE} request",
        "ACCUMULATE": f"sendbuf[count] {_REMOTE} op request",
        "WIN_FENCE WIN_UNLOCK WIN_FLUSH": "number request",
        "WIN_LOCK": "kind rank assertion request",
        "WIN_POST WIN_START": "group assertion request",
        "WIN_COMPLETE WIN_WAIT WIN_SYNC WIN_UNLOCK_ALL WIN_FLUSH_ALL": "request",
        "WIN_FREE": "<>request",
    },
    Family.CREATE: {
        "COMM_DUP": "comm >newcomm",
        "COMM_SPLIT": "comm color key >newcomm",
        "COMM_SPLIT_TYPE": "comm kind key info >newcomm",
        "COMM_CREATE": "comm group >newcomm",
        "COMM_CREATE_GROUP": "comm group tag >newcomm",
        "INTERCOMM_CREATE": "comm leader bridge remote tag >newcomm",
        "INTERCOMM_MERGE": "comm high >newcomm",
        "CART_CREATE": "comm count dims[count] periods[count] reorder >newcomm",
        "CART_SUB": "comm remain[] >newcomm",
        "GRAPH_CREATE": "comm count index[count] edges[] reorder >newcomm",
        "DIST_GRAPH_CREATE_ADJACENT": "comm ins sources[ins] inweights[] outs "
        "destinations[outs] outweights[] info reorder >newcomm",
    },
    Family.LOCAL: {
        "INIT FINALIZE": "",
        "INITIALIZED FINALIZED QUERY_THREAD IS_THREAD_MAIN": ">answer",
        "BARRIER CANCEL": "handle",
        "ABORT COMM_SET_ERRHANDLER ERRHANDLER_SET": "handle number",
        "COMM_RANK COMM_SIZE COMM_REMOTE_SIZE COMM_TEST_INTER COMM_GROUP GROUP_RANK GROUP_SIZE "
        "TOPO_TEST CARTDIM_GET TYPE_SIZE TYPE_EXTENT INIT_THREAD ERROR_CLASS": "handle >answer",
        "COMM_FREE GROUP_FREE TYPE_FREE TYPE_COMMIT OP_FREE": "<>handle",
        "COMM_COMPARE GROUP_COMPARE GROUP_UNION GROUP_INTERSECTION GROUP_DIFFERENCE "
        "GRAPH_NEIGHBORS_COUNT": "first second >answer",
        "GROUP_INCL GROUP_EXCL": "group count ranks[count] >newgroup",
        "GROUP_RANGE_INCL GROUP_RANGE_EXCL": "group count ranges[] >newgroup",
        "GROUP_TRANSLATE_RANKS": "group count ranks[count] other >found[count]",
        "COMM_GET_ATTR ATTR_GET": "comm key >value >flag",
        "DIMS_CREATE": "ranks count <>dims[count]",
        "CART_SHIFT": "comm direction shift >source >dest",
        "CART_COORDS GRAPH_NEIGHBORS": "comm rank count >found[count]",
        "CART_RANK": "comm coords[] >rank",
        "CART_GET": "comm count >dims[count] >periods[count] >coords[count]",
        "PROBE": "source tag comm >status[]",
        "IPROBE": "source tag comm >flag >status[]",
        "GET_COUNT GET_ELEMENTS": "status[] type >count",
        "TEST_CANCELLED": "status[] >flag",
        "PACK_SIZE": "count type comm >size",
        "BUFFER_ATTACH": "_space[] size",
        "BUFFER_DETACH": "_space[] >size",
        "GET_ADDRESS ADDRESS": "_location[] >address",
        "GET_PROCESSOR_NAME": ">name >length",
        "ERROR_STRING": "code >text >length",
        "GET_VERSION": ">version >subversion",
        "TYPE_GET_EXTENT TYPE_GET_TRUE_EXTENT": "type >lower >extent",
        "TYPE_DUP": "type >newtype",
        "TYPE_CONTIGUOUS": "count type >newtype",
        "TYPE_VECTOR TYPE_HVECTOR TYPE_CREATE_HVECTOR": "count length stride type >newtype",
        "TYPE_INDEXED TYPE_HINDEXED TYPE_CREATE_HINDEXED": "count lengths[count] displs[count] "
        "type >newtype",
        "TYPE_CREATE_INDEXED_BLOCK TYPE_CREATE_HINDEXED_BLOCK": "count length displs[count] type "
        ">newtype",
        "TYPE_STRUCT TYPE_CREATE_STRUCT": "count lengths[count] displs[count] types[count] "
        ">newtype",
        "TYPE_CREATE_SUBARRAY": "count sizes[count] parts[count] starts[count] order type >newtype",
        "TYPE_CREATE_RESIZED": "type lower extent >newtype",
    },
}
_FUNCTIONS = {"WTIME WTICK": "", "AINT_ADD AINT_DIFF": "first second"}
LEND, TAKE_BACK, ENTER, LEAVE = "LEND", "TAKE_BACK", "ENTER", "LEAVE"


def _arguments(text: str) -> tuple[Argument, ...]:
    parts = re.findall(r"(<>|>|_|)([a-z]+)(\[\w*\]|)", text)
    return tuple(
        Argument(name, mark in ("", "<>"), ">" in mark, size[1:-1] if size else None)
        for mark, name, size in parts
    )


def _signatures(family: Family, table: dict[str, str], last: str) -> dict[str, Signature]:
    return {
        f"MPI_{name}": Signature(family, _arguments(f"{text} {last}"))
        for names, text in table.items()
        for name in names.split()
    }


# A function's result comes last, like an error code.
FUNCTIONS = _signatures(Family.LOCAL, _FUNCTIONS, ">result")
ROUTINES = FUNCTIONS | {
    name: signature
    for family, table in _TABLE.items()
    for name, signature in _signatures(family, table, ">error").items()
}
SIGNATURES = ROUTINES | {
    **dict.fromkeys((LEND, TAKE_BACK), Signature(Family.OURS, _arguments("<>buffer[]"))),
    **dict.fromkeys((ENTER, LEAVE), Signature(Family.OURS, ())),
}
