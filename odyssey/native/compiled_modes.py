"""The routines that can be called on a head's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Mode:
    request: Mapping[str, Any]  # the fields of `pipeline.Request` that generate it
    derivatives: tuple[str, ...]  # after the original's arguments, a set of each of these


_KEEPS_ALL = {"memory": 0, "checkpoints": ()}  # for any number of later sweeps

ORIGINAL = "original"
MODES = {
    ORIGINAL: Mode({}, ()),
    "tangent": Mode({"mode": "tangent"}, ("TTL",)),
    "cotangent": Mode({"mode": "cotangent"}, ("CCL",)),
    "vector": Mode({"mode": "tangent", "vector": True}, ("TTL",)),
    "covector": Mode({"mode": "cotangent", "vector": True}, ("CCL",)),
    "reuse": Mode({"mode": "tangent", "reuse": True, **_KEEPS_ALL}, ("TTL",)),
    "split": Mode({"mode": "cotangent", "split": True, **_KEEPS_ALL}, ("CCL",)),
    "hessian": Mode({"mode": "cotangent", "order": 2}, ("TTL", "CCL", "CTL")),
}
