"""How sharp the answers are, on the samples and kernels."""

from pathlib import Path

import pytest

from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Hull, Overlap
from odyssey.frontend import read
from odyssey.ir import Assign, Block, Do, Ref
from odyssey.ir.traverse import calls, references, walk

from .tracing import local_arrays, value

ROOT = Path(__file__).parents[2]


class Subject:
    """One routine of a file, with its questions."""

    def __init__(self, path, name):
        program = read([path]).program
        self.sections, self.routine = Analyses(program).sections, program[name]
        self.body = self.routine.body
        self.body = self.body[0].body if type(self.body[0]) is Block else self.body
        self.calls = list(calls(self.body))
        self.arrays = {symbol.name: symbol for symbol in local_arrays(self.routine)}
        self.loops = {loop.label: loop for loop in walk(self.body) if type(loop) is Do}

    def ask(self, question, *args):
        return getattr(self.sections, question)(self.routine, *args)

    def box(self, array, start=0, only=None, **integers):
        hull = self.ask("hull", self.body[start:], self.arrays[array], only)
        bounds = hull.bounds if hull.is_whole else ()
        return [(value(b.lower, integers), value(b.upper, integers)) for b in bounds]

    def reads(self, label):
        """The array elements that a loop reads, in the order of the text."""
        assignments = [s for s in walk(self.loops[label].body) if type(s) is Assign]
        return [(s, ref) for s in assignments for ref in references(s.value) if ref.subscripts]


def sample(file, name=None):
    paths = [*ROOT.glob(f"fortran_samples/*/{file}.f"), *ROOT.glob(f"benchmark/kernels/{file}.f")]
    return Subject(paths[0], name or file.upper())


@pytest.fixture
def written(tmp_path):
    def make(text):
        lines = [line.strip() for line in text.replace(";", "\n").strip().splitlines()]
        (tmp_path / "s.f").write_text("".join(f"      {line}\n" for line in lines))
        return Subject(tmp_path / "s.f", "S")

    return make


@pytest.mark.parametrize(
    ("file", "call", "first", "second", "expected"),
    [
        ("apart", 0, 0, 1, Overlap.NEVER),
        ("apart", 2, 0, 1, Overlap.NEVER),
        ("apart", 3, 0, 3, Overlap.NEVER),
        ("common", 0, 1, 2, Overlap.NEVER),
        ("calls", 2, 1, 3, Overlap.NEVER),
        ("lor96", 0, 3, 4, Overlap.IF_BELOW),
        ("aliase", 0, 0, 1, Overlap.DOES),
        ("shift", 0, 0, 1, Overlap.DOES),
        ("edges", 1, 0, 1, Overlap.MAY),
    ],
)
def test_overlap(file, call, first, second, expected):
    subject = sample(file)
    assert subject.ask("may_overlap", subject.calls[call], first, second) is expected


def test_a_vector_is_apart_from_the_matrix_carved_after_it():
    subject = sample("worksp", "CARVE")
    assert subject.ask("may_overlap", subject.calls[0], 1, 2) is Overlap.NEVER


def test_blocks_of_a_matrix_and_matrices_of_a_vector(written):
    subject = written("""
        SUBROUTINE S(A,LDA,M,N,W); DIMENSION A(LDA,*),W(*)
        CALL T(A,A(1,N+1),LDA,M,N); CALL T(A,A(1,N),LDA,M,N)
        CALL U(W(N*N+1),W(2*N*N+1),N); END
        SUBROUTINE T(A,B,L,M,N); DIMENSION A(L,*),B(L,*)
        DO J=1,N; DO I=1,M; A(I,J)=B(I,J); ENDDO; ENDDO; END
        SUBROUTINE U(A,B,N); DIMENSION A(N,N),B(N,N); CALL T(A,B,N,N,N); END""")
    answers = [subject.ask("may_overlap", call, 0, 1) for call in subject.calls]
    assert answers == [Overlap.NEVER, Overlap.DOES, Overlap.NEVER]


def test_overlap_through_equivalence_and_common(written):
    subject = written("""
        SUBROUTINE S; COMMON /C/ A(8); DIMENSION B(4); EQUIVALENCE (A(5),B)
        CALL T(A(4),B); CALL T(A(3),B); CALL T(A(2),B); END
        SUBROUTINE T(U,V); DIMENSION U(*),V(*); COMMON /C/ P(2),Q(6)
        U(2)=V(1)+Q(1); END""")
    between = [subject.ask("may_overlap", call, 0, 1) for call in subject.calls]
    common = [subject.ask("may_overlap_common", c, 0, subject.arrays["A"]) for c in subject.calls]
    assert between == [Overlap.DOES, Overlap.NEVER, Overlap.NEVER]
    assert common == [Overlap.NEVER, Overlap.NEVER, Overlap.DOES]


def test_overruns(written):
    spill = sample("spill")
    found = spill.ask("overrun", spill.calls[0], 1)
    assert (found.verdict, found.last.value, found.reached.value) == (Overlap.DOES, 6, 6)
    assert spill.ask("overrun", spill.calls[0], 2).verdict is Overlap.NEVER
    guarded = written("""
        SUBROUTINE S(N,X); COMMON A(4); CALL T(A(2),N,X); END
        SUBROUTINE T(A,N,X); DIMENSION A(*); DO I=1,N; IF (X.GT.I) A(I)=0; ENDDO; END""")
    found = guarded.ask("overrun", guarded.calls[0], 0)
    assert (found.verdict, value(found.last, {"N": 7}), found.reached) == (Overlap.MAY, 8, None)


@pytest.mark.parametrize(
    ("file", "routine", "array", "start", "expected"),
    [
        ("basin", "BASIN", "H", 2, [(0, 8), (0, 8)]),
        ("bigdim", "BIGDIM", "A", 1, [(1, 7), (1, 7)]),
        ("krige", "CHOLES", "A", 0, [(1, 7), (1, 7)]),
        ("krige", "KRIGE", "A", 0, [(1, 7), (1, 7)]),
        ("burger", "BURGER", "F", 0, [(1, 6)]),
        ("lor96", "RK4", "U", 0, [(1, 7)]),
        ("sizes", "SUB2", "X", 0, [(1, 6)]),
        ("surf", "SURF", "X", 0, []),
    ],
)
def test_hull(file, routine, array, start, expected):
    assert sample(file, routine).box(array, start, N=7, NX=7, IMAX=2, JMAX=3) == expected


def test_hull_is_plain_and_can_be_of_some_accesses():
    burger = sample("burger")
    assert type(burger.ask("hull", burger.body, burger.arrays["U"]).bounds[0].upper) is Ref
    assert burger.box("U", only=burger.reads(20)[:1], N=7) == [(2, 6)]


def test_hull_stays_in_storage_that_exists(written):
    subject = written("""
        SUBROUTINE S(N,M,X,A,B,C); DIMENSION A(*),B(*),C(2),D(5)
        DO J=1,M; DO I=1,N; A(I)=0; IF (X.GT.I) B(I)=C(I)+D(I); ENDDO; ENDDO; END""")
    assert subject.box("A", N=7, M=1) == [(1, 7)]
    assert subject.box("A", N=7, M=0) == [(1, 0)]
    assert subject.box("D", N=7, M=1) == [(1, 5)]
    assert subject.box("B") == subject.box("C") == []


def test_a_first_subscript_that_runs_through_all_columns(written):
    subject = written("SUBROUTINE S; DIMENSION A(3,4); DO I=1,9; A(I,1)=0; ENDDO; END")
    assert subject.box("A") == [(1, 3), (1, 3)]


def test_what_is_out_of_sight_may_change_anything(written):
    subject = written("""
        SUBROUTINE S(B); COMMON N,A(9); DIMENSION B(*)
        N=2; CALL AWAY; A(1)=0; B(N)=0; READ *,N; B(N)=0; END""")
    assert subject.box("A") == [(1, 9)]
    assert subject.box("B") == subject.box("B", 4) == []


@pytest.mark.parametrize(
    ("file", "array", "expected"),
    [("wiped", "X", True), ("partly", "X", False), ("halo", "D", False)],
)
def test_must_cover(file, array, expected):
    subject = sample(file)
    assert subject.ask("must_cover", subject.calls[0], subject.arrays[array]) is expected


@pytest.mark.parametrize(
    ("file", "array", "expected"),
    [
        ("surf", "Y", False),
        ("basin", "H", False),
        ("burger", "S", False),
        ("burger", "X", True),
        ("edges", "Y", True),  # nothing says that the edges name only the nodes that were zeroed
    ],
)
def test_reads_entry_value(file, array, expected):
    subject = sample(file)
    assert subject.ask("reads_entry_value", subject.arrays[array]) is expected


def test_cholesky_never_overwrites_a_finished_column():
    subject = sample("krige", "CHOLES")
    reads = subject.reads(20) + subject.reads(30)
    answers = [subject.ask("survives", read, subject.routine.body) for read in reads]
    assert answers == [True, False, True, False]  # A(J,K), A(I,J), A(I,K), A(I,J)


@pytest.mark.parametrize(
    ("file", "label", "array", "expected"),
    [("libor", 50, "R", True), ("libor", 30, "R", False), ("edges", 30, "F", True)],
)
def test_is_private(file, label, array, expected):
    subject = sample(file)
    assert subject.ask("is_private", subject.loops[label], subject.arrays[array]) is expected


def test_the_solve_keeps_each_unknown_once_it_is_divided():
    subject = sample("krige")
    answers = [subject.ask("survives", read, subject.routine.body) for read in subject.reads(40)]
    assert answers == [False, True, False, True, True, True, True]


def test_elements_assigned_one_by_one_are_private(written):
    subject = written("""
        SUBROUTINE S(N,Y); DIMENSION F(3),G(3)
        DO I=1,N; F(1)=I; F(3)=I; F(2)=I; G(1)=I; G(2)=G(2)
        DO K=1,3; Y=Y+F(K); ENDDO; ENDDO; END""")
    answers = [subject.ask("is_private", subject.body[0], subject.arrays[name]) for name in "FG"]
    assert answers == [True, False]


def test_too_much_work_gives_unknown(written):
    body = "".join(f"A({3 * k * k % 997 + 1})=A({k + 1})\n" for k in range(900))
    subject = written(f"SUBROUTINE S(A); DIMENSION A(*)\n{body}END")
    assert subject.ask("hull", subject.body, subject.arrays["A"]) == Hull(None, False)
