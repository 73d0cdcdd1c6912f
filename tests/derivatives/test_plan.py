"""What the planner keeps, as `odyssey cost` reports it."""

from pathlib import Path

import pytest
from harness import CHECKED, FAST
from internals import tape_costs

from derivatives.harness import Case, Variant, case_of
from odyssey.report.cost import as_data

KERNELS = Path(__file__).parents[2] / "benchmark" / "kernels"
HEAD = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"

PATHS = """
    DIMENSION R(10)
    K = 1
    S = 0
    DO 30 IP = 1, 5
    K = MOD(7*K,11)
    DO 10 I = 1, N
    10 R(I) = X(I)*K/10
    DO 20 I = 2, N
    20 R(I) = R(I)*COS(R(I-1))
    30 S = S + R(N)
    Y(1) = S**2
    END"""
ELIMINATION = """
    DIMENSION A(20,20)
    DO 10 J = 1, N
    DO 10 I = 1, N
    10 A(I,J) = X(I)/(I+J)
    DO 20 J = 1, N
    DO 20 K = 1, J-1
    DO 20 I = J, N
    20 A(I,J) = A(I,J) - A(J,K)*A(I,K)
    Y(1) = A(N,N)
    DO 30 J = 1, N
    DO 30 I = 1, N
    30 A(I,J) = 0
    END"""
COLUMNS = """
    DIMENSION A(20,20)
    DO 10 J = 1, N
    DO 10 I = 1, N
    10 A(I,J) = X(I)/(I+J)
    CALL FACTOR(A,20,N)
    Y(1) = A(N,N)
    END
    SUBROUTINE FACTOR(A,LDA,N)
    DIMENSION A(LDA,*)
    DO 10 K = 1, N-1
    DO 10 J = K+1, N
    10 CALL AXPY(N-K,-A(K,J),A(K+1,K),A(K+1,J))
    A(N,N) = 1/A(N,N)
    END
    SUBROUTINE AXPY(N,S,U,V)
    DIMENSION U(*),V(*)
    DO 10 I = 1, N
    10 V(I) = V(I) + S*U(I)
    END"""


def kept(case, **options):
    rows = as_data(tape_costs(case.program, case.request(**options))[0])
    return {entry["what"]: row for row in rows for entry in row["kept"]}


def checked(source, folder):
    case = case_of(HEAD + source, folder, 5, 1)
    truth = case.truth()
    for flags in CHECKED, FAST:
        case.check([Variant("cotangent")], flags, truth)
    return case


@pytest.mark.parametrize("kernel", ["surf", "pairs", "edges"])
def test_independent_iterations_need_no_tape(kernel, tmp_path):
    assert not kept(Case(KERNELS / f"{kernel}.f", tmp_path))


def test_a_stencil_keeps_one_copy_of_each_field(tmp_path):
    rows = kept(Case(KERNELS / "burger.f", tmp_path))
    assert set(rows) == {"U(1:N)", "S(1:N)"}
    assert rows["U(1:N)"]["bytes"] == "(8*N+8*N)*NSTEP"


def test_the_sweeps_of_a_time_step_share_their_copies(tmp_path):
    rows = kept(Case(KERNELS / "basin.f", tmp_path))
    assert sorted(what[:2] for what in rows) == ["H(", "U(", "V("]


@pytest.mark.parametrize("without", [[], ["inline"]])
def test_a_matrix_is_copied_when_it_is_written_and_not_when_it_is_read(without, tmp_path):
    rows = kept(Case(KERNELS / "reread" / "krylov.f", tmp_path), without=frozenset(without))
    copies = [row["inside"] for what, row in rows.items() if what.startswith("A(")]
    assert copies == [["DO NEWTON (line 10)"]]


def test_a_finished_column_is_read_in_place_by_a_callee(tmp_path):
    rows = kept(checked(COLUMNS, tmp_path), without=frozenset(["inline"]))
    assert all(row["routine"] != "AXPY" for row in rows.values())


def test_paths_that_cannot_be_fused_are_run_again_from_their_seeds(tmp_path):
    case = checked(PATHS, tmp_path)
    assert [what for what, row in kept(case).items() if "IP" in row["inside"][0]] == ["K"]
    taped = kept(case, without=frozenset(["rerun"]))
    assert any(len(row["inside"]) == 2 for row in taped.values())


def test_columns_that_are_reread_are_copied_once(tmp_path):
    rows = kept(checked(ELIMINATION, tmp_path))
    assert rows and all(not row["inside"] for row in rows.values())


def test_an_element_of_a_small_block_is_kept_once(tmp_path):
    case = Case(KERNELS / "large" / "blktri.f", tmp_path)
    rows = as_data(tape_costs(case.program, case.request())[0])
    (pivot,) = (row for row in rows if row["routine"] == "PIVOT")
    assert not pivot["inside"] and int(pivot["bytes"]) <= 8 * (16 + 16 + 4 + 4)


def test_a_gather_reads_one_copy_of_its_vector(tmp_path):
    case = Case(KERNELS / "large" / "sparcg.f", tmp_path)
    assert all(len(row["inside"]) <= 2 for row in kept(case).values())
    assert any(
        len(row["inside"]) > 2 for row in kept(case, without=frozenset(["gathers"])).values()
    )


def test_a_callee_that_is_called_twice_is_fused(tmp_path):
    rows = kept(Case(KERNELS / "large" / "column.f", tmp_path))
    assert {row["inside"][0].split()[1] for row in rows.values()} == {"IT"}


@pytest.mark.parametrize("passive", [False, True])
@pytest.mark.parametrize("callee", ["CLOC", "TIMER"])
def test_only_a_passive_system_clock_is_trusted_to_leave_common_alone(callee, passive, tmp_path):
    source = f"""
        COMMON /GRID/ W(100)
        DO 10 I = 1, N
        10 Y(1) = Y(1)*W(I) + X(I)
        CALL {callee}(T)
        END"""
    case, is_trusted = case_of(HEAD + source, tmp_path, 5, 1), passive and callee == "CLOC"
    options = {"without": frozenset(["fuse"]), "passive": (callee,) * passive}
    assert any(what.startswith("W(") for what in kept(case, **options)) != is_trusted
    notes = tape_costs(case.program, case.request(**options))[1]
    assert any("system's clock" in note.advice for note in notes) == is_trusted


def test_a_negative_zero_keeps_its_sign_in_the_backward_sweep(tmp_path):
    term = "SIGN(X(I), MERGE(X(I), -0D0, X(I).GT.1))"
    checked(f"DO 10 I = 1, N\n10 Y(1) = Y(1) + {term}\nEND", tmp_path)
