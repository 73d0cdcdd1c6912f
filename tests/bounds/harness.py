"""Bounds of small programs with no compiler, and the check against compiled tangents."""

from itertools import pairwise

import numpy as np
from harness import fixed_form, margin
from internals import Request

from odyssey.bounding.problem import interface_for, pose
from odyssey.bounding.run import enclose
from odyssey.frontend import read
from odyssey.native.arguments import checked

DOMAINS = ("interval", "zonotope")


def write(folder, body, units=""):
    """F(N,X,M,Y) with this body. Semicolons end lines."""
    text = f"SUBROUTINE F(N,X,M,Y);DIMENSION X(N),Y(M);{body};END;{units}".strip(";")
    path = folder / "f.f"
    path.write_text(fixed_form(text.replace(";", "\n")))
    return path


class Head:
    def __init__(self, path, name="f"):
        self.sources = read([path], heads=[name])
        self.interface = interface_for(self.sources.program, Request(name, ("x",), ("y",)))

    def bounds(self, low, high, order=1, domain="zonotope", split=1, m=1, **others):
        variable = self.interface.variable
        given = {variable(k): checked(variable(k), v) for k, v in {"m": m, **others}.items()}
        box = {variable("x"): (np.atleast_1d(low), np.atleast_1d(high))}
        return enclose(pose(self.sources, self.interface, "", given, box), order, domain, split)


def codes(found):
    return {diagnostic.code.removeprefix("possible-") for diagnostic in found.diagnostics}


def assert_inside(bounds, values, tolerance):
    """The tolerance is for the rounding in compiled code. A NaN there is no value."""
    slack = margin(values, tolerance)
    outside = np.isfinite(values) & ((values < bounds.low - slack) | (values > bounds.high + slack))
    assert not outside.any(), (values[outside], bounds.low[outside], bounds.high[outside])
    assert (bounds.low <= bounds.high).all()


def check_samples(found, model, low, high, random, tolerance=1e-10, count=8, **others):
    """Values and tangents lie inside. Where all is smooth, so do their difference quotients."""
    corners = np.where(random.random((count // 2, low.size)) < 0.5, low, high)
    points = [*corners, *random.uniform(low, high, (count // 2, low.size))]
    sampled = []
    for x in points:
        values, columns = zip(*(model.jvp(x, v, **others) for v in np.eye(low.size)), strict=True)
        if np.isfinite(values[0]).all():
            sampled.append((x, values[0], np.transpose(columns)))
            assert_inside(found.derivatives[0], values[0], tolerance)
            assert_inside(found.derivatives[1], sampled[-1][2], tolerance)
        else:
            assert "singularity" in codes(found) or np.isinf(found.derivatives[0].magnitude).any()
    for order in range(1, min(len(found.derivatives), 3)):
        is_smooth = not found.diagnostics and np.isfinite(found.derivatives[1].magnitude).all()
        if found.is_continuous if order == 1 else is_smooth:
            for a, b in pairwise(sampled):
                bounds, step = found.derivatives[order], b[0] - a[0]
                with np.errstate(invalid="ignore"):
                    ends = np.sort([bounds.low * step, bounds.high * step], axis=0).sum(-1)
                slack = margin(a[order], tolerance) + margin(b[order], tolerance)
                change = b[order] - a[order]
                assert not ((change < ends[0] - slack) | (change > ends[1] + slack)).any()
