"""The harness fails what is wrong."""

from dataclasses import replace
from math import inf, nan

import pytest
from derivatives import harness as derivatives
from derivatives.harness import Variant, case_of
from harness import CHECKED, FAST, assert_close, assert_same_text


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([1e9, 1.001e-6], [1e9, 1e-6]),
        ([1e9, 1e-12], [1e9, 0]),
        ([nan], [nan]),
        ([1], [inf]),
        ([1], [1, 1]),
    ],
)
def test_wrong_numbers_fail(found, expected):
    with pytest.raises(AssertionError):
        assert_close(found, expected)


def test_rounding_passes():
    assert_close([1e9 + 1e-6, 0.1 + 0.2 - 0.3, inf], [1e9, 0, inf])


@pytest.mark.parametrize("found", ["STEP 2 0.50\n", "STOP 1 0.50\n", "STEP 1 0.51\n", "STEP 1\n"])
@pytest.mark.parametrize("tolerance", [0, 1e-9])
def test_other_text_fails(found, tolerance):
    with pytest.raises(AssertionError):
        assert_same_text(found, "STEP 1 0.50\n", tolerance)


def test_last_digits_pass_only_with_a_tolerance():
    texts = "S 0.30000000000000004E-002\n", "S 0.29999999999999999E-002\n"
    assert_same_text(*texts, 1e-9)
    with pytest.raises(AssertionError):
        assert_same_text(*texts)


LOPSIDED = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M)
    Y(1) = 1D9*X(1)
    Y(2) = 1D-6*X(2)
    PRINT *, 'FIRST', X(1)
    END"""


@pytest.mark.parametrize("flags", [CHECKED, FAST], ids=["checked", "fast"])
@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("1D-6", "2D-6", "jacobian"),
        ("FIRST", "OTHER", "printed"),
        ("', X(1)", "', X(2)", "printed"),
    ],
)
def test_a_fault_in_generated_code_fails(right, wrong, said, flags, tmp_path, monkeypatch):
    case, generate = case_of(LOPSIDED, tmp_path, 2, 2), derivatives.generate
    truth = case.truth()
    case.check([Variant("tangent")], flags, truth)

    def faulty(*arguments):
        output = generate(*arguments)
        files = {name: text.replace(right, wrong) for name, text in output.files.items()}
        return replace(output, files=files)

    monkeypatch.setattr(derivatives, "generate", faulty)
    with pytest.raises(AssertionError, match=said):
        case.check([Variant("tangent")], flags, truth)
