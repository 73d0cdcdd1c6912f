"""What a check found."""

from dataclasses import dataclass, field

from odyssey.diagnostics import Diagnostic


@dataclass(frozen=True)
class Test:
    name: str
    passed: bool
    error: float  # relative
    detail: str = ""


@dataclass
class Results:
    head: str
    wrt: list[str]
    of: list[str]
    precision: str = "double"
    random: list[str] = field(default_factory=list)  # the inputs that were given random values
    tests: list[Test] = field(default_factory=list)
    taylor_order: float | None = None
    # For each precision that the differences were taken in, the tangent's error at each step.
    sweeps: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    # For the values and each mode, the relative error that higher precision shows in it.
    rounding: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cause: Diagnostic | None = None  # of the first failure

    @property
    def passed(self) -> bool:
        return self.cause is None
