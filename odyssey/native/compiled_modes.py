"""The modes that a library can hold: the original head, and each kind of derivative of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Mode:
    request: Mapping[str, Any]  # the fields of `driver.Request` that generate it
    derivatives: tuple[str, ...]  # the groups of derivative arguments that follow the original's


_KEEPS_ALL = {"memory": 0, "checkpoints": ()}  # a tangent has no checkpoints

ORIGINAL = "original"
COPY = "copy"  # of the original, with SAVE variables that can be put back
MODES = {
    ORIGINAL: Mode({}, ()),
    COPY: Mode({}, ()),
    "tangent": Mode({"mode": "tangent"}, ("TTL",)),
    "cotangent": Mode({"mode": "cotangent"}, ("CCL",)),
    "vector": Mode({"mode": "tangent", "vector": True}, ("TTL",)),
    "pattern": Mode({"mode": "tangent", "vector": True, "spreads_nans": True}, ("TTL",)),
    "covector": Mode({"mode": "cotangent", "vector": True}, ("CCL",)),
    "reuse": Mode({"mode": "tangent", "reuse": True, "owns_tape": True, **_KEEPS_ALL}, ("TTL",)),
    "split": Mode({"mode": "cotangent", "split": True, "owns_tape": True}, ("CCL",)),
    "curvature": Mode({"mode": "tangent", "order": 2}, ("TTL",)),
    "hessian": Mode({"mode": "cotangent", "order": 2}, ("TTL", "CCL", "CTL")),
}
