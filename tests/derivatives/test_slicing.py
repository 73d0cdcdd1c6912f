"""--no-values."""

import pytest
from harness import program_of
from internals import Request, derive

from derivatives.test_convention import printed, requests
from odyssey.ir import Assign, Call
from odyssey.ir.traverse import walk

FAURE_17 = """
    SUBROUTINE TOP(X1,X2,ALPHA,BETA,Y,Z,V)
    Y = ALPHA*X1 + X2
    Z = BETA*X1*X2
    V = Y + Z**2
    END
"""


def statements(source, folder, request, kind):
    units = derive(program_of(source, folder), request)[0]
    return [s for unit in units for s in walk(unit.body) if type(s) is kind]


@pytest.mark.parametrize(("output", "assigned"), [("z", ["ZTTL"]), ("v", ["Z", "VTTL"])])
def test_figure_19(output, assigned, tmp_path):
    request = Request("top", ("x1",), (output,), values=False)
    found = statements(FAURE_17, tmp_path, request, Assign)
    assert [statement.target.symbol.name for statement in found] == assigned


def test_the_adjoint_of_a_linear_routine_has_no_forward_sweep(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,Y)
        DIMENSION X(N),Y(N),W(100)
        DO 10 I = 1, N
        10 W(I) = 2*X(I)
        DO 20 K = 1, 5
        20 CALL SWEEP(N,W,Y)
        END
        SUBROUTINE SWEEP(N,W,Y)
        DIMENSION W(N),Y(N)
        DO 10 I = 2, N
        W(I) = W(I) + W(I-1)/3
        10 Y(I) = W(I)
        END"""
    request = Request(
        "top", ("x",), ("y",), "cotangent", values=False, without=frozenset(["inline"])
    )
    assert all(s.target.symbol.is_derivative for s in statements(source, tmp_path, request, Assign))
    assert len(statements(source, tmp_path, request, Call)) == 1


def test_output_and_state_stay(tmp_path):
    source = """
        SUBROUTINE TOP(X,Y)
        SAVE COUNT
        DATA COUNT /1D0/
        Y = COUNT*X
        COUNT = COUNT + 1
        CALL SHOW(Y)
        END
        SUBROUTINE SHOW(Y)
        IF (Y.GT.100) STOP
        PRINT *, Y
        END"""
    main = "DO K = 1, 3\nCALL TOPTL(10D0**(K/3*2+1),Y,1D0,YD)\nPRINT *, YD\nEND DO"
    assert printed(tmp_path, source, requests(values=False), main) == [[10], [1], [20], [2]]
