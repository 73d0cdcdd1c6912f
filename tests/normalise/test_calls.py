"""Call checks, procedure arguments and SAVE."""

import pytest
from harness import program_of

from odyssey.analysis.owner import Analyses
from odyssey.diagnostics import SourceError
from odyssey.driver.facts import hazards
from odyssey.driver.linearization import normalise
from odyssey.ir import Role
from odyssey.ir.names import Purpose

from .harness import SAMPLES, codes, normalised_of, same_results

TOP = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"
CALLEES = """
    SUBROUTINE SUB(A,B,UNUSED)
    A = B
    END
    SUBROUTINE INTS(K)
    DIMENSION K(*)
    K(1) = 1
    END
    FUNCTION FUN(A)
    FUN = A
    END
"""


def calling(statements):
    return f"{TOP}{statements}\nEND\n{CALLEES}"


def copies(normalised):
    return {name: routine.copy_of for name, routine in normalised.program.items()}


def test_a_plain_program_is_left_as_it_is(tmp_path):
    program = program_of(calling("CALL SUB(Y(1),X(1),X(2))"), tmp_path, head="")
    normalised = normalise(program, "TOP")
    assert normalised.program == {name: program[name] for name in ("TOP", "SUB")}
    assert not normalised.findings.all() and not normalised.block_data


@pytest.mark.parametrize(
    ("statements", "code"),
    [
        ("CALL SUB(Y(1))", "argument-count"),
        ("CALL SUB(Y(1),X(1),X(2),*10)\n10 CONTINUE", "argument-count"),
        ("CALL FUN(X(1))", "argument-type"),
        ("Y(1) = SUB(X(1),X(2),X(3))", "argument-type"),
        ("REAL FUN\nY(1) = FUN(X(1))", "argument-type"),
    ],
)
def test_a_call_with_no_correct_derivative_is_an_error(statements, code, tmp_path):
    program = program_of(calling(statements), tmp_path)
    with pytest.raises(SourceError) as error:
        normalise(program, "TOP")
    assert error.value.diagnostic.code == code
    assert error.value.diagnostic.position.line in (4, 5)
    assert [(found.severity, found.code) for found in hazards(Analyses(program))] == [
        ("error", code)
    ]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("CALL SUB(Y(1),1.0,X(2))", ["argument-type"]),
        ("CALL SUB(Y(1),X(1),0)", []),
        ("CALL INTS(Y(2))", []),
        ("REAL R(2)\nEQUIVALENCE (R,D)\nD = 1", ["storage-type"]),
        ("Y(1) = T\nT = 1", ["uninitialised"]),
        ("DO I = 1, 2\nIF (I.GT.1) Y(1) = T\nT = 1\nEND DO", []),
        ("CALL SUB(T,X(1),U)\nY(1) = T*EPSILON(V)\nREAD *, K, (Y(I),I=1,K)", []),
    ],
)
def test_warnings(statements, expected, tmp_path):
    assert codes(normalised_of(calling(statements), tmp_path)) == expected


def test_unused_arguments_may_be_missing_or_surplus(tmp_path):
    source = calling("CALL SUB(Y(1),X(1))\nCALL SUB(Y(2),X(2),X(3),X(4))")
    normalised = same_results(source, tmp_path)
    assert codes(normalised) == ["argument-count"] * 2
    assert copies(normalised) == {"TOP": "TOP", "SUB": ""}


def test_each_binding_of_a_procedure_gets_a_clone(tmp_path):
    normalised = same_results(SAMPLES / "hazards/procs.f", tmp_path, "PROCS", 3, 4)
    dummies = [dummy for routine in normalised.program.values() for dummy in routine.dummies]
    assert not [dummy for dummy in dummies if dummy.role is Role.PROCEDURE]
    assert list(copies(normalised).values()).count("FOLD") == 2
    assert copies(normalised)["ADD"] == ""


def test_procedures_under_recursion_alternate_returns_and_in_io_lists(tmp_path):
    source = f"""{TOP}
        EXTERNAL HALF
        INTRINSIC DCOS
        Y(1) = X(1)
        CALL SWAP(HALF,*10,DCOS,3,Y(1))
        Y(2) = 1
        10 CALL SWAP_2(Y(3))
        END
        RECURSIVE SUBROUTINE SWAP(F,*,G,K,T)
        EXTERNAL F,G
        T = F(T) + HALF(T)
        PRINT *, (G(T*I), I = 1, 2)
        IF (K.EQ.0) RETURN 1
        CALL SWAP(G,*20,F,K-1,T)
        T = T + 1
        20 RETURN 1
        END
        SUBROUTINE SWAP_2(T)
        T = 2
        END
        FUNCTION HALF(T)
        HALF = T/2
        END"""
    assert list(copies(same_results(source, tmp_path)).values()).count("SWAP") == 2


def test_the_heads_procedure_stays_a_dummy(tmp_path):
    source = """
        SUBROUTINE TOP(F,X)
        EXTERNAL F
        CALL RELAY(F,X)
        END
        SUBROUTINE RELAY(F,X)
        CALL F(X)
        END"""
    assert copies(normalised_of(source, tmp_path)) == {"TOP": "", "RELAY": ""}


CALLBACK = f"""{TOP}
    EXTERNAL BACK
    CALL BACK(Y)
    CALL LIBRARY(BACK)
    END
    SUBROUTINE BACK(T)
"""


def test_a_routine_without_source_is_given_the_users_own_procedure(tmp_path):
    normalised = normalised_of(f"{CALLBACK}CALL SUB(T,T,T)\nEND\n{CALLEES}", tmp_path)
    assert "BACK" not in normalised.program
    assert copies(normalised)["BACK_2"] == "BACK"


def test_state_cannot_be_shared_with_a_callback(tmp_path):
    with pytest.raises(SourceError, match="BACK keeps S between calls"):
        normalised_of(f"{CALLBACK}SAVE S\nS = S + T\nEND", tmp_path)


def test_a_routine_with_an_intrinsics_name_is_private(tmp_path):
    normalised = normalised_of(SAMPLES / "language/clash.f", tmp_path, "CLASH")
    assert {name for name, of in copies(normalised).items() if of} == {"CLASH", "SQRT"}


def test_entries_share_one_block(tmp_path):
    normalised = same_results(SAMPLES / "language/entrys.f", tmp_path, "ENTRYS", 3, 2)
    assert len({normalised.program[name].commons for name in ("START", "PUT", "TAKE")}) == 1
    (common,) = normalised.program["PUT"].commons
    assert (common.name.base, common.name.purpose) == ("START", Purpose.SAVED)
    assert codes(normalised) == []  # the head sets the state before it reads it


def test_changing_state_moves_with_its_data(tmp_path):
    source = f"""{TOP}
        CALL NEXT(X(1),Y(1))
        CALL NEXT(X(2),Y(2))
        END
        SUBROUTINE NEXT(U,V)
        CHARACTER*3 WORD
        DIMENSION A(2),B(3),C(2),D(2)
        EQUIVALENCE (A(2),B(1))
        SAVE LAST
        DATA K,FIXED,(C(I),D(I),I=1,2),B,WORD /1,3*2D0,5*3D0,'ABC'/
        K = K + 1
        LAST = K
        A(2) = A(2) + U
        C(1) = C(1)*D(2)
        V = LAST*FIXED + B(1)*B(3) + C(1)*C(2) + D(1) + INDEX(WORD,'A')
        WORD = 'CBA'
        END"""
    normalised = same_results(source, tmp_path)
    assert {symbol.name for symbol in normalised.program["NEXT"].saved} == {"FIXED", "D"}
    (warning,) = normalised.findings.all()
    assert (warning.code, warning.chain) == ("saved-state", ("TOP", "NEXT"))
    assert "LAST" not in warning.message and "WORD" in warning.message


def test_state_that_only_an_unreached_entry_sets_is_reported(tmp_path):
    source = f"""{TOP}
        SAVE SCALE
        Y(1) = SCALE*X(1)
        RETURN
        ENTRY SETUP(S)
        SCALE = S
        END"""
    assert codes(normalised_of(source, tmp_path)) == ["saved-state"]
