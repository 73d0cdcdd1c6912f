"""Routines are derived apart: what is done again after an edit, and that the output is the same."""

import math
import os
import signal
import subprocess
import sys

import pytest
from harness import CHECKED, fixed_form, gfortran, program_of
from internals import Request, generate

from derivatives.harness import MODES, Variant, case_of
from odyssey import jobs, workers
from odyssey.analysis import sections
from odyssey.diagnostics import SourceError
from odyssey.driver import preparation
from odyssey.frontend import read
from odyssey.jobs import summaries
from odyssey.normalise import overruns

MODEL = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),W(100)
    COMMON /C/ G(50),H
    H = X(1)
    CALL FILL(N,X)
    CALL MIX(N,X,W)
    CALL MIX(N,G,X)
    Y(1) = W(1)*X(2) + G(2)
    END
    SUBROUTINE FILL(N,A)
    DIMENSION A(N)
    COMMON /C/ G(50),H
    DO 1 I = 1, N
    1 G(I) = SIN(A(I))*H
    IF (H.LT.0) PRINT *, H
    END
    SUBROUTINE MIX(N,A,B)
    DIMENSION A(N),B(N)
    T = 0.5D0
    DO 1 I = 1, N
    B(I) = A(I)*A(N+1-I)*T
    1 IF (B(I).LT.-9) PRINT *, I
    CALL LAST(B(1))
    END
    SUBROUTINE LAST(Z)
    Z = Z*Z
    IF (Z.LT.0) PRINT *, Z
    END
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODYSSEY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "entries"


@pytest.fixture
def done(monkeypatch):
    """The routines for which a job has run."""
    names, seal = set(), jobs.Job.seal

    def noting(job, value):
        names.add(job.routine.source_name)
        return seal(job, value)

    monkeypatch.setattr(jobs.Job, "seal", noting)
    return names


def files(source, folder, mode="cotangent", **options):
    request = Request("top", ("x",), ("y",), mode, **options)
    return generate(program_of(source, folder), request).files


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("old", "new", "again"),
    [
        ("T = 0.5D0", "T = 0.5D0", ""),
        ("T = 0.5D0", "T = 0.7D0", "MIX"),
        ("Z = Z*Z", "Z = 3*Z*Z", "LAST"),
        ("T = 0.5D0", "CONTINUE\nCONTINUE\nT = 0.5D0", ""),
        ("Z = Z*Z", "IF (Z.GT.0) Z = Z*Z", "LAST MIX TOP"),
        ("SIN(A(I))*H", "SIN(A(I))", "FILL TOP"),
    ],
)
def test_an_edit_costs_only_what_relies_on_it(old, new, again, mode, done, tmp_path, monkeypatch):
    files(MODEL, tmp_path, mode)
    done.clear()
    edited = MODEL.replace(old, new)
    warm = files(edited, tmp_path, mode)
    assert " ".join(sorted(done)) == again
    monkeypatch.setenv("ODYSSEY_CACHE", str(tmp_path / "empty"))
    assert warm == files(edited, tmp_path, mode)


def test_a_cached_result_names_the_line_that_a_routine_has_moved_to(tmp_path):
    source = "SUBROUTINE TOP(X,Y)\nDIMENSION Y(*)\nY(1) = Y(1) + X\nY(INT(X)) = X\nEND"
    for above in 0, 3:
        (path := tmp_path / "top.f").write_text("\n" * above + fixed_form(source))
        output = generate(read([path], heads=["top"]).program, Request("top", ("x",), ("y",)))
        assert [(d.code, d.position.line) for d in output.diagnostics] == [
            ("unknown-size", 3 + above)
        ]


@pytest.mark.parametrize("options", [{}, {"vector": True}, {"split": True}, {"memory": 1 << 20}])
def test_output_is_the_same_from_workers(options, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "cores", lambda: 1)
    alone = files(MODEL, tmp_path, **options)
    monkeypatch.setenv("ODYSSEY_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(jobs, "cores", lambda: 3)
    monkeypatch.setattr(workers, "cores", lambda: 3)
    monkeypatch.setattr(jobs, "_WORTH_FORKING", 0)
    assert files(MODEL, tmp_path, **options) == alone


def test_another_process_finds_every_result(cache, tmp_path):
    expected = files(MODEL, tmp_path)["topcl.f"]
    command = [sys.executable, "-m", "odyssey", "cotangent", str(tmp_path / "original.f")]
    command += ["--head", "top", "--wrt", "x", "--of", "y", "-o", str(tmp_path)]
    before = {*cache.iterdir()}
    subprocess.run(command, check=True, capture_output=True)
    assert {*cache.iterdir()} == before
    assert (tmp_path / "topcl.f").read_text() == expected


def test_damaged_entries_are_made_again(cache, tmp_path):
    expected = files(MODEL, tmp_path)
    for k, entry in enumerate(sorted(cache.iterdir())):
        data = entry.read_bytes()
        entry.write_bytes([data, b"", data[:-1], data[:-1] + b"?"][k % 4])
    assert files(MODEL, tmp_path) == expected


def test_the_cache_stays_within_its_limit(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("ODYSSEY_CACHE_SIZE", "4K")
    files(MODEL, tmp_path)
    assert 0 < sum(entry.stat().st_size for entry in cache.iterdir()) <= 4096


def test_a_file_for_each_routine(tmp_path):
    whole, apart = files(MODEL, tmp_path), files(MODEL, tmp_path, file_per_routine=True)
    sweeps = [f"topcl_{name}_{way}.f" for name in ("fill", "mix", "last") for way in ("fw", "bw")]
    assert [*apart][:2] == ["odyssey_runtime.f90", "topcl.f"]
    assert sorted([*apart][2:]) == sorted(sweeps)
    for name, text in apart.items():
        (tmp_path / name).write_text(text)
        units = text.split("\n\n")[1:]
        assert name.endswith(".f90") or all(unit in whole["topcl.f"] for unit in units)
    gfortran(tmp_path, "-shared", "-fPIC", "-Wl,--no-undefined", *apart, "-o", "all.so")
    edited = files(MODEL.replace("Z = Z*Z", "Z = Z**3"), tmp_path, file_per_routine=True)
    assert {name for name in apart if apart[name] != edited[name]} == set(sweeps[-2:])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("first", "second", "lines"),
    [
        ("Y(1) = F(Y(1))", "Y(1) = G(Y(1))", [5, 12]),
        ("READ *, Y(K), K", "READ *, Y(L), L", [5, 11, 12]),
    ],
)
def test_one_run_names_every_fault(first, second, lines, mode, tmp_path):
    source = f"""
        SUBROUTINE TOP(X,Y,K)
        DIMENSION Y(2)
        Y(1) = X
        {first}
        CALL S(Y,K,K+1)
        END
        SUBROUTINE S(Y,K,L)
        DIMENSION Y(2)
        {first}
        {second}
        END
    """
    with pytest.raises(SourceError) as caught:
        files(source, tmp_path, mode)
    assert sorted(d.position.line for d in caught.value.diagnostics) == lines


def layers(count):
    """Each layer calls the next with its arguments in two orders."""
    text = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\nP = 1.1D0\nY(1) = 0\n"
    text += "CALL S0(X(1),X(2),X(3),P,P,P,P,P,P,P,Y(1))\nEND\n"
    for k in range(count):
        text += f"SUBROUTINE S{k}(A,B,C,D,E,F,G,H,O,P,R)\nR = R + A*B*C + D*E*F*G + H*O*SIN(P)\n"
        if k < count - 1:
            text += f"CALL S{k + 1}(B,C,D,E,F,G,H,O,P,A,R)\nCALL S{k + 1}(B,A,C,D,E,F,G,H,O,P,R)\n"
        text += "END\n"
    return text


@pytest.mark.slow
def test_layers_of_calls_have_a_bounded_number_of_variants(tmp_path):
    case = case_of(layers(11), tmp_path, 3, 1)
    names = [*generate(case.program, case.request(file_per_routine=True)).files]
    assert sum(name.startswith("toptl_s10") for name in names) == 17
    case.check([Variant(mode) for mode in MODES], CHECKED, case.truth())


@pytest.mark.slow
def test_memory_is_not_quadratic_in_statements_and_calls(tmp_path):
    """Keeping all that is written later at every statement would take over 200 MB."""
    steps = "".join(f"T{k + 1} = 2*T{k}\nCALL S(T{k + 1})\n" for k in range(1000))
    source = f"SUBROUTINE TOP(X,Y)\nT0 = X\n{steps}Y = T1000\nEND\nSUBROUTINE S(A)\nA = A*A\nEND"
    (tmp_path / "top.f").write_text(fixed_form(source))
    command = [sys.executable, "-m", "odyssey", "cotangent", "top.f", "--head", "top"]
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    measure += (
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"  # a child starts at its parent's size
    )
    printed = subprocess.check_output([sys.executable, "-c", measure, *command], cwd=tmp_path)
    assert int(printed.split()[-1]) < 150_000


@pytest.mark.parametrize("cores", [1, 2])
def test_warnings_are_the_same_from_a_spare_core(cores, tmp_path, monkeypatch):
    source = MODEL.replace("CALL LAST(B(1))", "CALL UNKNOWN(N)")
    program, request = program_of(source, tmp_path), Request("top", ("x",), ("y",))
    expected = set(generate(program, request).diagnostics)
    monkeypatch.setattr(workers, "cores", lambda: cores)
    monkeypatch.setattr(preparation, "_WORTH_A_CORE", 0)
    assert set(generate(program, request).diagnostics) == expected
    assert "lost-derivative" in {diagnostic.code for diagnostic in expected}


def test_a_failure_on_a_spare_core_is_raised_where_the_result_is_wanted(monkeypatch, capfd):
    monkeypatch.setattr(workers, "cores", lambda: 2)
    assert workers.aside(os.getpid)() != os.getpid()
    result = workers.aside(lambda: 1 // 0)
    with pytest.raises(ZeroDivisionError):
        result()
    assert not capfd.readouterr().err


def test_a_bound_that_is_spelt_anew_is_printed_anew(tmp_path, monkeypatch):
    source = "SUBROUTINE TOP(X,Y)\nDIMENSION X(10),Y({})\nY(1) = X(2)**2\nEND"
    files(source.format("10"), tmp_path)
    warm = files(source.format("010"), tmp_path)
    monkeypatch.setenv("ODYSSEY_CACHE", str(tmp_path / "empty"))
    assert warm == files(source.format("010"), tmp_path)


NEIGHBOURS = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M)
    COMMON /C/ G(2000),H(2000),P(2),Q(2)
    T = 0.5D0
    DO 1 I = 1, N
    1 G(I) = X(I)*T
    H(1) = X(1)
    P(3) = X(2)*T
    CALL MIX(N,G,G(N+1))
    Y(1) = G(2)*H(1) + Q(1)*G(N+1)
    END
    SUBROUTINE MIX(N,A,B)
    DIMENSION A(N),B(N)
    DO 1 I = 1, N
    1 B(I) = A(I)*A(N+1-I)
    IF (B(1).LT.-9) PRINT *, N
    END
"""


@pytest.mark.parametrize(
    ("old", "new", "is_surveyed"),
    [
        ("X(2)*T", "SIN(X(2))/T", False),
        ("T = 0.5D0", "CONTINUE\nCONTINUE\nT = 0.5D0", False),
        ("G(I) = X(I)*T", "G(I+1) = X(I)*T", True),
        ("P(3) =", "P(2) =", True),
        ("B(I) = A(I)", "B(I-1) = A(I)", True),
    ],
)
def test_a_survey_outlasts_only_edits_of_arithmetic(old, new, is_surveyed, tmp_path, monkeypatch):
    def output(source):
        found = generate(program_of(source, tmp_path), Request("top", ("x",), ("y",), "cotangent"))
        return found.files, found.diagnostics

    first, surveys = output(NEIGHBOURS), []
    assert "past the end of G" in first[0]["topcl.f"].replace("'\n     &    //'", "")
    assert "implicit-aliasing" in {diagnostic.code for diagnostic in first[1]}
    neighbours = overruns.Neighbours
    monkeypatch.setattr(overruns, "Neighbours", lambda *a: surveys.append(a) or neighbours(*a))
    warm = output(NEIGHBOURS.replace(old, new))
    assert bool(surveys) == is_surveyed
    monkeypatch.setenv("ODYSSEY_CACHE", str(tmp_path / "empty"))
    assert warm == output(NEIGHBOURS.replace(old, new)) != first


def test_a_stored_summary_is_as_good_as_a_new_one(tmp_path, monkeypatch):
    edited = MODEL.replace("H = X(1)", "H = X(2)")
    monkeypatch.setattr(summaries, "_WORTH_STORING", math.inf)
    expected = files(edited, tmp_path)
    monkeypatch.setenv("ODYSSEY_CACHE", str(tmp_path / "other"))
    monkeypatch.setattr(summaries, "_WORTH_STORING", -1)
    files(MODEL, tmp_path)
    monkeypatch.setattr(sections.summaries, "_summary", None)  # all are in the cache by now
    assert files(edited, tmp_path) == expected


def test_workers_end_with_a_parent_that_is_killed():
    script = """if True:
        import os, signal, time
        from odyssey.workers import workers
        with workers(time.sleep, 2) as submit:
            submit(0).result(), submit(600), submit(600)
            os.kill(os.getpid(), signal.SIGKILL)
    """
    # Its output stays open for as long as a worker lives.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert ended.returncode == -signal.SIGKILL


def test_generating_does_not_import_what_is_slow_to_import(tmp_path):
    (tmp_path / "top.f").write_text(fixed_form(MODEL))
    command = [sys.executable, "-X", "importtime", "-m", "odyssey", "cotangent", "top.f"]
    run = subprocess.run([*command, "--head", "top"], cwd=tmp_path, capture_output=True, check=True)
    imported = {line.split()[-1] for line in run.stderr.decode().splitlines() if "|" in line}
    assert imported & {"islpy", "networkx", "numpy"} == {"islpy"}


def test_routines_in_a_cycle_do_not_share_a_stored_summary(tmp_path, monkeypatch):
    source = """
        SUBROUTINE TOP(N,X,M,Y)
        DIMENSION X(N),Y(M),S(10,10),T(10,10)
        DO 1 I = 1, 10
        DO 1 J = 1, 10
        S(I,J) = X(1)
        1 T(I,J) = X(1)
        CALL FILL(S,10,1)
        CALL EDGE(T,10,1)
        Y(1) = S(5,5)*X(1) + T(4,5)*X(1)
        END
        RECURSIVE SUBROUTINE FILL(A,N,K)
        DIMENSION A(N,N)
        DO 1 J = 1, N
        DO 1 I = 1, N
        1 A(I,J) = 1
        IF (K.GT.1) CALL HOP(K-1)
        END
        RECURSIVE SUBROUTINE EDGE(A,N,K)
        DIMENSION A(N,N)
        DO 1 I = 1, N
        1 A(I,I) = 0
        IF (K.GT.1) CALL HOP(K-1)
        END
        RECURSIVE SUBROUTINE HOP(K)
        DIMENSION W(1)
        CALL FILL(W(1),0,K)
        CALL EDGE(W(1),0,K)
        END
    """
    monkeypatch.setattr(summaries, "_WORTH_STORING", -1)
    case = case_of(source, tmp_path, 1, 1)
    case.check([Variant("tangent")], CHECKED, case.truth())
