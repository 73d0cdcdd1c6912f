"""What a check found."""

from dataclasses import dataclass, field

from odyssey.diagnostics import Diagnostic


@dataclass(frozen=True)
class Verdict:
    """The result of one test."""

    name: str
    error: float  # relative
    detail: str = ""
    cause: Diagnostic | None = None  # why it failed

    @property
    def passed(self) -> bool:
        return self.cause is None


@dataclass
class Results:
    head: str
    wrt: list[str]
    of: list[str]
    precision: str = "double"
    random: list[str] = field(default_factory=list)  # the inputs that were given random values
    tests: list[Verdict] = field(default_factory=list)
    taylor_order: float | None = None
    # For each precision that the differences were taken in, the tangent's error at each step.
    error_curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    # For the values and each mode, the relative error that higher precision shows in it.
    rounding: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    fault: Diagnostic | None = None  # the error that cut the check short
    suspect: Verdict | None = None  # a failure at wide steps, which counts if an option mends it
    reason: Diagnostic | None = None  # the warning that explains the failure
    remedy: str = ""  # the options with which the check passes
    tried: list[str] = field(default_factory=list)  # in search of those

    @property
    def cause(self) -> Diagnostic | None:
        """The cause of the first failure."""
        return next((test.cause for test in self.tests if test.cause), self.fault)

    @property
    def passed(self) -> bool:
        return self.cause is None
