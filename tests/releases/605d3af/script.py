"""A user's program, written against this release."""

from pathlib import Path

import numpy as np

import odyssey

reading = {"include_dirs": ["lib"], "defines": ["A=1"], "line_length": 72, "exclude": ["old"]}
code = odyssey.generate("cost.f", "area", "r", "area", mode="tangent", real8=True, **reading)
assert (code.routine, code.diagnostics) == ("AREATL", ())
assert code.write("written") == [Path("written", name) for name in code.files]

analysis = odyssey.analyze("cost.f", "shared")
assert list(analysis.graph.edges) == [("SHARED", "SQUARE")]
assert ("A", "B") in analysis.dependencies()["SQUARE"].edges
facts = analysis.routines["SHARED"]
assert (facts.name, facts.position.line, facts.writes) == ("SHARED", 13, ("Y",))
assert "X" in facts.reads
assert facts.active == ("X", "Y")
assert [found.code for found in analysis.diagnostics] == ["aliased-arguments"]

try:
    odyssey.generate("cost.f", "broken", mode="cotangent")
except odyssey.SourceError as error:
    assert error.diagnostic.position.line == 22
else:
    raise AssertionError("BROKEN calls a routine that has no source")

area = odyssey.load("cost.f", head="area", wrt="r", of="area")
assert area.value_and_grad(2.0, h=3.0) == (12, 12)
assert area.jvp(2.0, 0.5, h=3.0) == (12, 6)

low, high = odyssey.bounds(area, (1.0, 2.0), at={"h": 3.0}).jacobian
assert np.allclose([low, high], [6, 12])
