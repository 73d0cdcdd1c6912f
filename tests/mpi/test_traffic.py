"""What the ranks send, and how they stop."""

import json
from pathlib import Path

from click.testing import CliRunner
from harness import fixed_form, numbers

from mpi.ranks import build, derived, launch, needs_mpi
from odyssey.cli import odyssey

pytestmark = needs_mpi

TRAFFIC = Path(__file__).parents[2] / "benchmark/mpi/traffic.f90"
# One active message and one active sum, beside passive ones and one that is never used.
TOP = """
SUBROUTINE TOP(X, Y, KOP)
INCLUDE 'mpif.h'
PARAMETER (KD = MPI_DOUBLE_PRECISION, KW = MPI_COMM_WORLD)
DIMENSION KR(2), C(5), D(5)
DATA C /5*2D0/
CALL MPI_COMM_RANK(KW, ME, IE)
CALL MPI_IRECV(D, 5, KD, 1 - ME, 1, KW, KR(1), IE)
CALL MPI_SEND(C, 5, KD, 1 - ME, 1, KW, IE)
CALL MPI_WAIT(KR(1), MPI_STATUS_IGNORE, IE)
CALL MPI_IRECV(T, 1, KD, 1 - ME, 2, KW, KR(1), IE)
CALL MPI_ISEND(X, 1, KD, 1 - ME, 2, KW, KR(2), IE)
CALL WORK(X, W)
CALL MPI_WAITALL(2, KR, MPI_STATUSES_IGNORE, IE)
CALL MPI_ALLREDUCE(D(1), P, 1, KD, MPI_SUM, KW, IE)
CALL MPI_ALLREDUCE(T, UNUSED, 1, KD, MPI_SUM, KW, IE)
CALL MPI_ALLREDUCE(T*W*P, Y, 1, KD, KOP, KW, IE)
END
"""
DESCRIPTION = """
version = 1
[[routine]]
interface = '''
SUBROUTINE WORK(X, W)
DOUBLE PRECISION X, W
'''
reads = ["X"]
writes = ["W"]
wrt = ["X"]
of = ["W"]
backward = "WORK_BW"
"""
DRIVER = (
    TRAFFIC.read_text()
    + """
subroutine work(x, w)
  double precision :: x, w
  w = 3*x
end
subroutine work_bw(x, w, xb, wb)
  use traffic
  double precision :: x, w, xb, wb
  xb = xb + 3*wb; wb = 0
  write (9, *) sent
end
program driver
  use mpi
  use traffic
  double precision :: x = 1, y, xb = 0, yb = 1
  call mpi_init(ierr); call mpi_comm_rank(mpi_comm_world, me, ierr)
  open (9, file='rank'//achar(48 + me))
  call top(x, y, mpi_sum); write (9, *) sent; sent = 0
  call topcl(x, y, mpi_sum, xb, yb); write (9, *) sent, xb
  flush (9); call mpi_barrier(mpi_comm_world, ierr)
  call topcl(x, y, mpi_prod, xb, yb)
  call mpi_finalize(ierr)
end
"""
)
FAULTY = """
SUBROUTINE TOP(X, Y)
INCLUDE 'mpif.h'
CALL MPI_COMM_RANK(MPI_COMM_WORLD, ME, IE)
S = X**2
IF (ME .EQ. 1) S = X + ANINT(S*1D12)*1D-12
CALL MPI_ALLREDUCE(MPI_IN_PLACE, S, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, IE)
Y = SIN(S)
END
"""


def test_only_active_messages_come_back_and_they_overlap_the_work(tmp_path):
    (tmp_path / "top.f").write_text(fixed_form(TOP))
    (tmp_path / "work.odyssey.toml").write_text(DESCRIPTION)
    output = derived(tmp_path / "top.f", tmp_path / "work.odyssey.toml", mode="cotangent")
    build(tmp_path, "top.f", DRIVER, [output])
    done = launch(tmp_path, 2)
    original, during_work, at_end = map(numbers, (tmp_path / "rank0").read_text().splitlines())
    assert original == [5, 72]
    assert during_work == [5 + 2, 72 + 16]
    assert at_end == [5 + 2, 72 + 16, 48]
    # The second call has an operation that could not be foreseen.
    assert done.returncode and "odyssey: a reduction has derivatives" in done.stderr


def test_a_check_on_ranks_places_a_fault_with_its_rank(tmp_path):
    (tmp_path / "top.f").write_text(fixed_form(FAULTY))
    command = f"check {tmp_path}/top.f --head top --wrt x --of y --ranks 2 --format json"
    result = CliRunner().invoke(odyssey, command, catch_exceptions=False)
    errors = [d for d in json.loads(result.stdout)["diagnostics"] if d["severity"] == "error"]
    assert [(error["line"], error["message"][-9:]) for error in errors] == [(6, "on rank 1")]
