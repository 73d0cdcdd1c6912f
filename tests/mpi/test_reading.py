"""What needs no MPI library: reading its names, and the errors."""

import pytest
from harness import fixed_form

from mpi.ranks import PROGRAMS, derived
from odyssey.diagnostics import SourceError

HEAD = """
SUBROUTINE TOP(X, Y)
INCLUDE 'mpif.h'
PARAMETER (KD = MPI_DOUBLE_PRECISION, KW = MPI_COMM_WORLD)
DIMENSION IS(MPI_STATUS_SIZE), IB(2), W(2)
EQUIVALENCE (E, IB)
EXTERNAL ADD
{}
END
SUBROUTINE TELL(X)
USE MPI
CALL MPI_SEND(X, 1, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_WORLD, IE)
END
"""
WINDOW = "CALL MPI_WIN_CREATE(W, 16_8, 8, MPI_INFO_NULL, KW, KWIN, IE)"
FENCE = "CALL MPI_WIN_FENCE(0, KWIN, IE)"
GET = "CALL MPI_GET(Y, 1, KD, 0, 0_8, 1, KD, KWIN, IE)"
# The statements, and the one that is refused, with a part of the message.
REFUSED = {
    "one-sided": (f"{WINDOW}; W(1) = X; {FENCE}; {GET}; {FENCE}", "MPI_GET is one-sided"),
    "foreign window": (f"{GET}; Y = X*Y", "this MPI_GET is made outside the head"),
    "user's reduction": (
        "CALL MPI_OP_CREATE(ADD, .TRUE., KOP, IE); CALL MPI_ALLREDUCE(X, Y, 1, KD, KOP, KW, IE)",
        "MPI_ALLREDUCE has a user's reduction",
    ),
    "file": (
        "CALL MPI_FILE_WRITE(KF, X, 1, KD, IS, IE); Y = X",
        "MPI_FILE_WRITE has no derivative",
    ),
    "non-blocking collective": (
        "CALL MPI_IALLREDUCE(X, Y, 1, KD, MPI_SUM, KW, KR, IE); CALL MPI_WAIT(KR, IS, IE)",
        "MPI_IALLREDUCE has no derivative",
    ),
    "disguise": ("E = X; CALL MPI_BCAST(IB, 1, KD, 0, KW, IE); Y = E", "MPI_BCAST is given active"),
    "foreign request": ("CALL MPI_START(KR, IE); Y = X", "this MPI_START is made outside the head"),
    "no error code": ("CALL MPI_BARRIER(KW); Y = X", "MPI_BARRIER takes 2 arguments"),
}


def generated(folder, statements, **options):
    (folder / "top.f").write_text(fixed_form(HEAD.format(statements.replace("; ", "\n"))))
    return derived(folder / "top.f", **options)


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_carry_a_derivative_is_an_error_at_its_line(case, tmp_path):
    statements, expected = REFUSED[case]
    with pytest.raises(SourceError) as raised:
        generated(tmp_path, statements)
    [found] = (error for error in raised.value.diagnostics if expected in error.message)
    line = (tmp_path / "top.f").read_text().splitlines()[found.position.line - 1]
    assert next(word for word in expected.split() if word.startswith("MPI_")) in line


def test_a_message_cannot_be_passive_at_one_end(tmp_path):
    statements = """CALL TELL(X)
    CALL MPI_SEND(X, 1, KD, 0, 1, KW, IE); CALL MPI_RECV(Y, 1, KD, 0, 1, KW, IS, IE)"""
    with pytest.raises(SourceError, match="MPI_SEND is passive"):
        generated(tmp_path, statements, passive=("tell",))


@pytest.mark.parametrize(
    ("old", "new", "mode"), [("ID.EQ.0", "ID.EQ.1", "cotangent"), ("C$OMP MASTER", "C", "tangent")]
)
def test_only_the_first_thread_may_communicate(old, new, mode, tmp_path):
    text = (PROGRAMS / "threads.f").read_text().replace(old, new)
    (tmp_path / "threads.f").write_text(text.replace(old.replace("MASTER", "END MASTER"), new))
    with pytest.raises(SourceError, match="only one thread of the team calls MPI_"):
        derived(tmp_path / "threads.f", mode=mode)


def test_the_output_names_the_constants_of_mpi_whatever_header_is_found(tmp_path):
    (tmp_path / "mpif.h").write_text("      include 'mpif-config.h'\n")
    statements = "CALL MPI_SENDRECV(X, 1, KD, 0, 1, Y, 1, KD, 0, 1, KW, IS, IE); Y = Y*IS(MPI_TAG)"
    text = generated(tmp_path, statements, mode="cotangent").files["topcl.f"]
    for name in ("KD=MPI_DOUBLE_PRECISION", "KW=MPI_COMM_WORLD", "(MPI_STATUS_SIZE)", "(MPI_TAG)"):
        assert name in text


def test_a_program_without_mpi_is_not_given_its_module(tmp_path):
    assert list(generated(tmp_path, "Y = X**2").files) == ["odyssey_runtime.f90", "toptl.f"]
