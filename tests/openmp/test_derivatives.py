"""Derivatives on three threads: against differences, and under ThreadSanitizer."""

import pytest
from derivatives.harness import Variant
from harness import FAST

from openmp.threaded import DETECTED, HERE, ThreadedCase

_AT_THE_LIMIT = {"fixed_point": ("steps:50",)}


def check(name, variants, folder, order="", flags=DETECTED):
    case = ThreadedCase(HERE / f"{name}.f", folder)
    case.check(variants, flags, case.truth(order))


def test_every_schedule_and_clause(tmp_path):
    check("loops", [Variant("cotangent")], tmp_path)


def test_the_detector_finds_a_planted_race(tmp_path):
    class Planted(ThreadedCase):
        def _link(self, files, flags):
            if (derived := self.folder / "derived.f").exists():
                derived.write_text(derived.read_text().replace("!$OMP ATOMIC", "C"))
            super()._link(files, flags)

    case = Planted(HERE / "steps.f", tmp_path)
    with pytest.raises(AssertionError, match="ThreadSanitizer: data race"):
        case.check([Variant("cotangent")], DETECTED, case.truth())


def test_exclusive_sections_and_the_state_of_each_thread(tmp_path):
    check("turns", [Variant("tangent"), Variant("covector")], tmp_path)


def test_tapes_that_are_read_again_rewound_or_spilled(tmp_path):
    variants = [
        Variant("split"),
        Variant("reuse"),
        Variant("cotangent", {"checkpoints": ("steps:30=2",), **_AT_THE_LIMIT}),
        Variant("cotangent", {"memory": 2000, "values": False}),
    ]
    check("steps", variants, tmp_path)


def test_second_derivatives(tmp_path):
    check("steps", [Variant("order2"), Variant("hessian")], tmp_path, "2")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["loops", "turns"])
def test_every_mode(name, tmp_path):
    modes = "tangent", "cotangent", "vector", "covector", "split", "reuse"
    options = {"memory": 3000}, {"values": False}
    check(name, [*map(Variant, modes), *(Variant("cotangent", o) for o in options)], tmp_path)
    check(name, [Variant("order2"), Variant("hessian")], tmp_path, "2")
    check(name, [Variant("tangent"), Variant("cotangent")], tmp_path, flags=FAST)
