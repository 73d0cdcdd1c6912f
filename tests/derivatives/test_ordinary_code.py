"""Code that needs no option and no edit: plain sizes, COMMON of callbacks, any file name."""

import pytest
from harness import (
    CHECKED,
    assert_close,
    build,
    fixed_form,
    launch,
    numbers,
    program_of,
    run,
)
from internals import Request, generate

import odyssey
from odyssey.analysis.owner import Analyses
from odyssey.analysis.used_sizes import last_used
from odyssey.diagnostics import UsageError
from odyssey.emit import RUNTIME_FILE
from odyssey.frontend import read
from odyssey.native.interface import value_of

CALLEES = """
    SUBROUTINE SQUARE(N,A)
    DIMENSION A(N,N)
    DO 10 J = 1, N
    DO 10 I = 1, N
    10 A(I,J) = A(I,J)**2
    END
    SUBROUTINE PICK(N,A)
    DIMENSION A(0:N)
    K = MIN(N,NINT(A(0)))
    A(K) = A(K)**2
    END
"""
# With the slope of X(1) after each, where N is 3 and all of X is 2.
WALKS = {
    "DO I=1,N; IF (X(I).GT.0) X(I)=X(I)**2; ENDDO": 4,
    "DO J=1,N; DO I=1,N; K=I+(J-1)*N; X(K)=X(K)**2; ENDDO; ENDDO": 4,
    "K=1; DO I=1,N; X(K)=X(K)**2; K=K+N; ENDDO": 4,
    "DO I=1,N; J=MOD(I,N)+1; X(J)=X(J)**2+0*X(I); ENDDO": 4,
    "DO I=1,N; J=I+1; IF (J.GT.N) J=1; X(J)=X(J)**2+0*X(I); ENDDO": 4,
    "DATA M/4/; DO I=1,M; X(I)=X(I)**2; ENDDO": 4,
    "IF (N.EQ.0) RETURN; DO I=IABS(N),1,-1; X(I)=X(I)**2; ENDDO": 4,
    "CALL SQUARE(N,X(2))": 1,
    "CALL PICK(N,X)": 1,
}


def head(name, walk):
    lines = walk.replace(";", "\n")
    return f"SUBROUTINE {name}(N,X,Y)\nDIMENSION X(*)\n{lines}\nY = X(1)\nEND\n"


def derived(program, request):
    files = generate(program, request).files
    return "".join(text for name, text in files.items() if name != RUNTIME_FILE)


def test_a_size_that_is_plain_to_see_is_not_asked_for(tmp_path):
    """X is overwritten, so its derivative needs storage, which subscripts must stay inside."""
    source = "".join(head(f"W{k}", walk) for k, walk in enumerate(WALKS)) + CALLEES
    program, text, main = program_of(source, tmp_path, None), "", ""
    for k in range(len(WALKS)):
        text += derived(program, Request(f"W{k}", ("x",), ("y",), "cotangent"))
        main += f"X = 2; XD = 0; YD = 1\nCALL W{k}CL(3,X,Y,XD,YD)\nPRINT *, XD\n"
    (tmp_path / "derived.f").write_text(text)
    (tmp_path / "main.f").write_text(fixed_form(f"REAL*8 X(12),Y,XD(12),YD\n{main}END"))
    build(tmp_path, *CHECKED, "original.f", "derived.f", "main.f")
    found = [numbers(line) for line in run(tmp_path).splitlines()]
    assert_close(found, [[slope] + [0] * 11 for slope in WALKS.values()])


def size_of(walk, n, folder):
    program = program_of(head("TOP", walk) + CALLEES, folder)
    top = program["TOP"]
    last = last_used(top, top.dummies[1], Analyses(program).effects)
    return last and value_of(last, {top.dummies[0]: n})


@pytest.mark.parametrize(
    ("walk", "sizes"),
    [
        ("DO J=1,N; DO I=1,N; X(I+(J-1)*N)=0; ENDDO; ENDDO", {3: 9, 0: 1, -3: 1}),
        ("DO I=1,N*N,4; X(I)=0; ENDDO", {3: 9, 2: 1}),
        ("IF (N.GT.2 .OR. N.EQ.-4) CALL SQUARE(IABS(N),X(2))", {3: 10, 2: 1, -4: 17, -5: 1}),
        ("CALL PICK(N,X)", {3: 4}),
        ("DO I=1,N; IF (X(I).GT.5) GOTO 9; ENDDO; 9 CONTINUE", {3: None}),
        ("IF (Y.GT.0) X(N)=0", {3: None}),
        ("DO I=1,N; X(I*(N-I))=0; ENDDO", {3: None}),
        ("DO I=1,N; X(I)=0; ENDDO; N=1", {3: None}),
        ("IF (N.NE.0) X(6/N)=0", {3: None}),
        ("PRINT *, (X(I),I=1,N)", {3: None}),
    ],
)
def test_a_size_is_exact_or_unknown(walk, sizes, tmp_path):
    assert {n: size_of(walk, n, tmp_path) for n in sizes} == sizes


CALLBACK = """
    SUBROUTINE TOP(N,LAW,Y)
    CHARACTER*(N) LAW
    EXTERNAL G
    CALL RULE(G,Y)
    IF (LAW.EQ.'twice') Y = 2*Y
    END
    SUBROUTINE RULE(F,Y)
    Y = F(1D0) + F(2D0)
    END
    FUNCTION G(T)
    COMMON /PAR/ A, P
    G = A*P**T
    END
"""


def test_python_reaches_the_common_of_a_callback_and_a_string_of_given_length(tmp_path):
    (tmp_path / "a.f").write_text(fixed_form(CALLBACK))
    f = odyssey.load(tmp_path / "a.f", head="top", wrt="p", of="y")
    assert_close(f.grad(3.0, a=0.5, n=6, law="twice "), 2 * 0.5 * (1 + 2 * 3))
    with pytest.raises(UsageError, match="LAW has length 9"):
        f.grad(3.0, a=0.5, n=9, law="twice")


GUARDED = """
    SUBROUTINE TOP(N,X,Y)
    COMMON /C/ A(300), B(300)
    DO 10 I = 1, N
    10 A(I) = X*I
    Y = A(1)*A(N)
    END
"""


def test_any_file_name_can_stand_in_a_message_of_generated_code(tmp_path):
    (path := tmp_path / "模型 '\"\n.f").write_text(fixed_form(GUARDED))
    text = derived(read([path]).program, Request("TOP", ("x",), ("y",), "tangent"))
    (tmp_path / "derived.f").write_text(text, "latin-1")
    (tmp_path / "main.f").write_text(fixed_form("REAL*8 Y,YD\nCALL TOPTL(301,1D0,Y,1D0,YD)\nEND"))
    build(tmp_path, "derived.f", "main.f")
    assert "模型 '\"?.f:4: " in launch(tmp_path).stderr.encode("latin-1").decode()
