"""What a check found."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from odyssey.diagnostics import Diagnostic


@dataclass(frozen=True)
class Verdict:
    """The result of one test."""

    name: str
    error: float  # relative
    detail: str = ""
    cause: Diagnostic | None = None  # why it failed
    search: Callable[[], Diagnostic | None] | None = None  # slow: finds the cause at its line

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
    suspect: Verdict | None = None  # a failure at wide steps, which counts if it is explained
    reason: Diagnostic | None = None  # the warning that explains the failure
    remedy: str = ""  # the options with which the check passes
    tried: list[str] = field(default_factory=list)  # in search of those
    given_up: list[str] = field(default_factory=list)  # a sentence for each search that was

    def record(self, verdict: Verdict) -> None:
        """In place of the test of that name."""
        self.tests = [verdict if test.name == verdict.name else test for test in self.tests]

    def without_searches(self) -> "Results":
        """Which can be sent to another process."""
        suspect = replace(self.suspect, search=None) if self.suspect else None
        return replace(self, tests=[replace(t, search=None) for t in self.tests], suspect=suspect)

    @property
    def failure(self) -> Verdict | None:
        """The first test that failed, or else the suspect."""
        return next((test for test in self.tests if test.cause), self.suspect)

    @property
    def cause(self) -> Diagnostic | None:
        """The cause of the first failure."""
        return next((test.cause for test in self.tests if test.cause), self.fault)

    @property
    def passed(self) -> bool:
        return self.cause is None
