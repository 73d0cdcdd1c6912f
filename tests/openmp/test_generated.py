"""What is refused, and what the backward sweep does about each kind of shared read."""

import re

import pytest
from internals import Request, generate

from odyssey.diagnostics import SourceError
from odyssey.frontend import read
from odyssey.frontend.fflags import options_from


def generated(text, folder, flag="-fopenmp", **options):
    """`text` has statements and directives, which start with `$`, between semicolons."""
    declarations = "SUBROUTINE F(N,X,Y,K); REAL X(N),Y(N); INTEGER K(N)"
    statements = map(str.strip, f"{declarations}; {text}; END".replace("@", "").split(";"))
    lines = (f"C$OMP {s[1:]}" if s[0] == "$" else f"      {s}" for s in statements)
    (folder / "f.f").write_text("\n".join(lines))
    program = read([folder / "f.f"], options_from([flag]), ["F"]).program
    return generate(program, Request("F", ("x",), ("y",), "cotangent", **options))


def dealt(body):
    return f"$PARALLEL DO; DO I = 2, N-1; {body}; END DO"


_MEANS = {"atomic": r"OMP ATOMIC", "sum": r"CRITICAL \(ODYSSEY_SUM", "ends": "BEGIN_PART"}
_CALLEE = "END; SUBROUTINE G(A,B); IF (A.LT.0) PRINT *, A; B = A*A"
_RANGE = "$PARALLEL PRIVATE(ME); ME = OMP_GET_THREAD_NUM(); DO I = K(ME+1), K(ME+2) - 1"
READS = {
    dealt("Y(I) = X(I)**2"): set(),
    dealt("Y(K(I)) = Y(K(I))*X(I)"): set(),
    f"{dealt('CALL G(X(I),Y(I))')}; {_CALLEE}": set(),
    "$PARALLEL; $SINGLE; Y(1) = X(K(1))*X(2); $END SINGLE; $END PARALLEL": set(),
    f"{_RANGE}; Y(I) = X(I)**2; END DO; $END PARALLEL": set(),
    dealt("Y(I) = X(I-1)*X(I+1)"): {"ends"},
    f"{_RANGE}; Y(I) = X(I-1)*X(I); END DO; $END PARALLEL": {"ends"},
    dealt("Y(I) = X(K(I))**2"): {"sum"},
    f"{dealt('CALL G(X(K(I)),Y(I))')}; {_CALLEE}": {"sum"},
    f"Y(1) = X(1); {dealt('Y(I) = Y(K(I))*X(I)')}": {"atomic"},
}


@pytest.mark.parametrize(("text", "means"), READS.items())
def test_the_cheapest_means_is_taken(text, means, tmp_path):
    code = generated(text, tmp_path).files["fcl.f"]
    assert {name for name, sign in _MEANS.items() if re.search(sign, code)} == means
    assert code.count("!$OMP PARALLEL") == 2


def test_a_shared_scalar_takes_one_atomic_addition_for_each_thread(tmp_path):
    code = generated(f"C = X(1); {dealt('Y(I) = C*X(I)')}", tmp_path).files["fcl.f"]
    assert code.count("!$OMP ATOMIC") == 1
    assert re.search(r"END DO\n +END IF\n(.*\n)?!\$OMP ATOMIC", code)


def test_sums_are_reversed_in_any_order(tmp_path):
    section = "$CRITICAL; Y(1) = Y(1) {} X(I); $END CRITICAL"
    for operator, has_turns in ("+", False), ("*", True):
        code = generated(dealt(section.format(operator)), tmp_path).files["fcl.f"]
        assert ("ODYSSEY_AWAIT_TURN" in code) == has_turns


def test_a_scalar_that_lacks_its_private_clause(tmp_path):
    (warning,) = generated(dealt("T = X(I); Y(I) = T*T"), tmp_path).diagnostics
    assert (warning.code, warning.position.line) == ("openmp", 6)
    assert not generated(dealt("IF (I.EQ.2) T = X(I)") + "; Y(1) = T", tmp_path).diagnostics


def test_a_routine_may_have_the_name_of_a_directive(tmp_path):
    other = "END; SUBROUTINE PARALLEL; = =; END; SUBROUTINE BARRIER(A, B); B = A*A"
    output = generated(f"{dealt('CALL BARRIER(X(I), Y(I))')}; {other}", tmp_path)
    assert not output.diagnostics and "ATOMIC" not in output.files["fcl.f"]


def test_without_threads_only_the_privates_of_simd_count(tmp_path):
    text = "T = X(1); $PARALLEL DO SIMD PRIVATE(T); DO I = 2, N; T = X(I); Y(I) = T*T; END DO"
    output = generated(f"{text}; Y(1) = T", tmp_path, "-fopenmp-simd")
    assert [*output.files] == ["odyssey_runtime.f90", "fcl.f"]
    assert "T2 = X(I)" in output.files["fcl.f"] and "Y(1) = T\n" in output.files["fcl.f"]


# The line that is at fault is marked with `@`.
REFUSED = {
    "@$TASK; Y(1) = X(1); $END TASK": "OpenMP's TASK",
    "@$TASKWAIT": "OpenMP's TASK",
    "@$PARALLEL MASTER TASKLOOP": "OpenMP's TASK",
    "@$TARGET TEAMS": "OpenMP's TARGET",
    "@$DECLARE TARGET": "OpenMP's TARGET",
    "@$DECLARE REDUCTION(F:REAL:OMP_OUT=OMP_IN)": "OpenMP's DECLARE",
    "@$WHATEVER": "this OpenMP directive",
    "@$DO LINEAR(J); DO I = 1, N; END DO": "the clause LINEAR",
    "@$DO SCHEDULE(SOON); DO I = 1, N; END DO": "no schedule SOON",
    "@$DO COLLAPSE; DO I = 1, N; END DO": "not a valid OpenMP",
    "@$PARALLEL REDUCTION(MINE:T); $END PARALLEL": "the reduction MINE",
    "@$PARALLEL REDUCTION(.OR.:T); $END PARALLEL": "no reduction by .OR.",
    "@$PARALLEL PRIVATE(/C/); $END PARALLEL": "no COMMON block /C/",
    "@$PARALLEL PRIVATE(X(1)); $END PARALLEL": "not a whole variable",
    "@$PARALLEL; Y(1) = X(1)": "no END PARALLEL",
    "@$END SINGLE": "belongs to no block",
    "@$DO; Y(1) = X(1)": "a counted DO must follow",
    "$PARALLEL; @RETURN; $END PARALLEL": "jumps out of OpenMP's PARALLEL",
    "$PARALLEL; @DO WHILE (K(1).EQ.0); $FLUSH; END DO; $END PARALLEL": "by FLUSH alone",
    "$PARALLEL; @CALL OMP_SET_LOCK(L); $END PARALLEL": "not set and unset in one block",
    "@IF (OMP_TEST_LOCK(L)) Y(1) = 1": "OMP_TEST_LOCK",
}


@pytest.mark.parametrize(("text", "words"), REFUSED.items())
def test_what_is_not_followed_is_an_error_at_its_line(text, words, tmp_path):
    with pytest.raises(SourceError, match=re.escape(words)) as caught:
        generated(text, tmp_path)
    assert caught.value.diagnostic.position.line == 4 + text.partition("@")[0].count(";")


def test_a_loop_inside_a_region_is_not_checkpointed(tmp_path):
    text = (
        "$PARALLEL; DO IT = 1, N; $DO; DO I = 1, N; Y(I) = Y(I)*X(I); END DO; END DO; $END PARALLEL"
    )
    with pytest.raises(SourceError, match="inside a parallel region"):
        generated(text, tmp_path, checkpoints=("f:line5=2",))
    (warning,) = generated(text, tmp_path, memory=10**6).diagnostics
    assert (warning.code, warning.position.line) == ("not-replayable", 5)
