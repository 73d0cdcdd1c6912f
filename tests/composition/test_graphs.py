import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TALKS = ROOT / "examples/graphs"


def labels(result):
    return re.findall(r'label="(.*?)"', result.stdout)


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("sqr", "A * SQR"),
        ("magsqr", "A SQR B SQR + Y"),
        ("cossinprod", "X Y * COS SIN C S"),
        ("sinsqr", "X1 X2 - * SIN Y"),
    ],
)
def test_a_value_that_is_used_twice_is_one_node(odyssey, head, expected):
    assert labels(odyssey(f"graph {TALKS} --head {head} --show computation")) == expected.split()


@pytest.mark.parametrize(("mode", "seed"), [("tangent", "X1TTL"), ("cotangent", "YCCL")])
def test_the_linear_part_is_filled_and_shares_the_values(odyssey, mode, seed):
    result = odyssey(f"graph {TALKS} --head sinsqr --wrt x1,x2 --of y --show {mode}")
    assert labels(result).count("X1") == labels(result).count("COS") == 1
    filled = re.findall(r'label="(.*?)".*filled', result.stdout)
    assert seed in filled and "COS" not in filled


@pytest.mark.parametrize("show", ["computation", "tangent", "cotangent"])
@pytest.mark.parametrize("sample", ["branch", "calls", "common", "jumps", "loops"])
def test_inputs_reach_outputs_through_control_flow(odyssey, sample, show):
    path = ROOT / f"fortran_samples/basics/{sample}.f"
    head = re.search(r"SUBROUTINE (\w+)", path.read_text())[1]
    names = {
        label.partition("(")[0]
        for label in labels(odyssey(f"graph {path} --head {head} --show {show}"))
    }
    assert {"X", "Y"} <= names
