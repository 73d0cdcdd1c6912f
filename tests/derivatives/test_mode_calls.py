"""The further modes, as a user's main program meets them."""

from dataclasses import replace

import pytest
from internals import Request, generate

from derivatives.test_convention import printed, rows
from odyssey.diagnostics import UsageError

LEGACY = ("-std=legacy", "-fcheck=all")
TANGENT = Request("top", ("x",), ("y",))
COTANGENT = replace(TANGENT, mode="cotangent")
KEPT = [replace(TANGENT, reuse=True), replace(COTANGENT, split=True)]

# Y is X(1,2)**(K+1). The loop fills several chunks of the tape, and the size of X is overwritten.
POWER = """
    SUBROUTINE TOP(LD,K,X,Y)
    DOUBLE PRECISION X(LD,2),Y
    Y = X(1,2)
    LD = 0
    DO 10 I = 1, K
    10 Y = Y*X(1,2)
    K = 0
    END
"""
ARRAYS = "DIMENSION X(2,2),XD(2,2),XE(2,2),XT(2,2),XV(2,2,2),YV(2)\nDATA X,XD,XE,XT/4*1D0,12*0D0/"


def test_what_is_kept_outlasts_other_heads_until_the_next_forward_call(tmp_path):
    main = f"""{ARRAYS}
        DO 20 J = 1, 3
        LD = 2
        K = MOD(J,2)*300000 + 2
        CALL TOPFW(LD,K,X,Y)
        L2 = 2
        K2 = MOD(J+1,2)*200000 + 4
        CALL TOPTS(L2,K2,X,Y2)
        DO 20 I = 1, 2
        L3 = 2
        K3 = 99
        YD = 1
        CALL TOPCL(L3,K3,X,Y3,XE,YD)
        XD(1,2) = 0
        YD = 1
        CALL TOPBW(LD,K,X,Y,XD,YD)
        XT(1,2) = 1
        CALL TOPTF(L2,K2,X,Y2,XT,YT)
        20 PRINT *, XD(1,2), YT
        CALL ODYSSEY_RELEASE"""
    odd, even = [300003, 5], [3, 200005]
    found = printed(tmp_path, POWER, [*KEPT, COTANGENT], main)
    assert found == rows(odd, odd, even, even, odd, odd)


@pytest.mark.parametrize("before", ["", "CALL TOPFW(LD,K,X,Y)\nCALL ODYSSEY_RELEASE\n"])
def test_a_sweep_with_nothing_kept_stops(before, tmp_path):
    main = f"{ARRAYS}\nLD = 2\nK = 2\n{before}CALL TOPBW(LD,K,X,Y,XD,YD)"
    with pytest.raises(AssertionError, match="nothing is kept: call TOPFW first"):
        printed(tmp_path, POWER, KEPT[1:], main)


@pytest.mark.parametrize(
    "options", [{}, {"values": False}, {"checkpoints": ("top:10=3",)}, {"memory": 2**20}]
)
def test_second_order_and_vector_cotangents(options, tmp_path):
    wanted = [replace(COTANGENT, **options, **mode) for mode in ({"order": 2}, {"vector": True})]
    main = f"""{ARRAYS}
        DATA XV,YV,YD,YE/8*0D0,1D0,2D0,3D0,1D3/
        LD = 2
        K = 9
        XT(1,2) = 2
        CALL TOPC2(LD,K,X,Y,XT,YT,XD,YD,XE,YE)
        LD = 2
        K = 9
        CALL TOPCV(LD,K,X,Y,XV,YV,2)
        PRINT *, YT, XD(1,2), XE(1,2), YD, YE, XV(1,1,2), XV(2,1,2)"""
    assert printed(tmp_path, POWER, wanted, main) == rows([20, 30, 540 + 10_000, 0, 0, 10, 20])


def test_named_common_has_rows_whatever_their_number(tmp_path):
    source = """
        SUBROUTINE TOP(Y)
        DOUBLE PRECISION Y,X,W
        COMMON /C/ K,X,W(0:1)
        CALL CUBE(W(1))
        Y = W(1)*X
        END
        SUBROUTINE CUBE(P)
        DOUBLE PRECISION P(1),ALL
        COMMON /C/ K,ALL(3)
        ALL(2) = ALL(1)**2
        P(1) = ALL(2)*ALL(1)
        END
    """
    modes = [{"vector": True}, {"order": 2}, {"mode": "cotangent", "vector": True}]
    wanted = [replace(TANGENT, without=frozenset(["inline"]), **mode) for mode in modes]
    main = """COMMON /C/ K,X,W(2)
        DIMENSION XV(3),YV(3)
        DATA XV/1D0,2D0,3D0/
        X = 2
        DO 10 N = 1, 3, 2
        CALL TOPTV(Y,YV,XV,N)
        10 PRINT *, (YV(I), I=1,N)
        CALL TOPT2(Y,YV,XV)
        PRINT *, YV
        CALL TOPCV(Y,YV,XV,2)
        PRINT *, XV"""
    expected = rows([32], [32, 64, 96], [32, 64, 2 * 48 + 96], [1 + 32 * 32, 2 + 64 * 32, 3])
    assert printed(tmp_path, source, wanted, main) == expected


def test_a_bound_in_common_that_the_head_overwrites(tmp_path):
    source = """
        SUBROUTINE TOP(X,Y)
        COMMON /C/ LD
        DIMENSION X(LD,2)
        LD = 5
        Y = LD*X(2,2)**2
        END
    """
    main = f"""COMMON /C/ LD
        {ARRAYS}
        LD = 2
        CALL TOPFW(X,Y)
        YD = 1
        CALL TOPBW(X,Y,XD,YD)
        PRINT *, LD, XD"""
    assert printed(tmp_path, source, KEPT, main) == rows([5, 0, 0, 0, 10])


def test_functions_and_alternate_returns_as_heads(tmp_path):
    source = """
        FUNCTION TOP(X)
        CALL ALT(X,*10,TOP)
        10 END
        SUBROUTINE ALT(X,*,Y)
        Y = X**3
        X = 0
        RETURN 1
        END
    """
    modes = [*KEPT, replace(TANGENT, vector=True), replace(COTANGENT, order=2)]
    wanted = [replace(m, head=h, of=(of,)) for m in modes for h, of in [("top",) * 2, ("alt", "y")]]
    main = """DIMENSION X(6),D(9)
        DATA X,D/6*2D0,1D0,0D0,0D0,1D0,0D0,1D0,3*0D0/
        CALL TOPTS(X(1),Y)
        CALL TOPTF(X(1),Y,D(1),D(2))
        CALL ALTFW(X(2),*10,Y)
        STOP 1
        10 CALL ALTBW(X(2),*99,Y,D(3),D(4))
        CALL ALTTV(X(3),*20,Y,D(1),D(5),1)
        99 STOP 2
        20 CALL TOPC2(X(4),Y,D(1),YT,D(7),D(6),D(8),D(9))
        PRINT *, Y, YT, D"""
    assert printed(tmp_path, source, wanted, main) == rows([8, 12, 1, 12, 12, 0, 12, 0, 12, 12, 0])


def test_complex_rows_are_copied_where_a_callee_takes_them_as_real(tmp_path):
    source = """
        SUBROUTINE TOP(X,Y)
        DOUBLE COMPLEX X(2),Y
        CALL PARTS(X,Y)
        END
        SUBROUTINE PARTS(X,Y)
        DOUBLE PRECISION X(4),Y(2)
        Y(1) = 2*X(4)
        Y(2) = 3*X(1)
        END
    """
    main = """DOUBLE COMPLEX X(2),Y,XV(2,2),YV(2)
        DATA X,XV/2*(0D0,0D0),(1D0,2D0),(3D0,4D0),(5D0,6D0),(7D0,8D0)/
        CALL TOPTV(X,Y,XV,YV,2)
        PRINT *, DBLE(YV), DIMAG(YV)"""
    found = printed(tmp_path, source, [replace(TANGENT, vector=True)], main, LEGACY)
    assert found == rows([12, 16, 3, 9])


@pytest.mark.parametrize(
    "request_",
    [
        replace(TANGENT, vector=True, order=2),
        replace(TANGENT, vector=True, reuse=True),
        replace(TANGENT, order=0),
        replace(TANGENT, split=True),
        replace(COTANGENT, order=3),
        replace(COTANGENT, split=True, values=False),
        replace(COTANGENT, split=True, memory=2**20),
    ],
)
def test_wrong_calls(request_):
    with pytest.raises(UsageError, match="--"):
        generate({}, request_)
