"""docs/diagnostics.md explains every code, and its examples do what it says."""

import ast
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from odyssey.cli import odyssey as command_line
from odyssey.report.codes import WHY

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/diagnostics.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"(?ms)^### ([a-z-]+)\n(?:(?!^#).)*?^```fortran\n(.*?)^```", PAGE))
NOT_CODES = {"odyssey-ad", "big-endian", "little-endian"}


def diagnostics_in_source():
    """(severity, code) pairs. A code that is passed around is known by its hyphen alone."""
    for path in (ROOT / "odyssey").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(ast.Name("SourceError"), [ast.Constant(code), *_]):
                    yield "error", code
                case ast.Call(ast.Name("Diagnostic"), [severity, ast.Constant(code), *_]):
                    yield getattr(severity, "value", "warning"), code
                case ast.Constant(str(text)) if re.fullmatch(r"[a-z]+(-[a-z]+)+", text):
                    if path.name != "codes.py" and text not in NOT_CODES:
                        yield None, text


def test_every_code_is_explained_and_every_warning_can_be_silenced():
    found = set(diagnostics_in_source())
    in_tables = re.findall(r"(?m)^\| `([a-z-]+)` \|", PAGE)
    assert {code for _, code in found} - {*EXAMPLES, *in_tables} == set()
    assert {code for severity, code in found if severity in ("warning", "note")} - {*WHY} == set()


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_gets_its_diagnostic(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.f").write_text(EXAMPLES[code])
    command = "analyze" if code == "used-size" else "tangent"  # only a report has this note
    result = CliRunner().invoke(command_line, f"{command} example.f --head f --wrt x --of y")
    assert f"[{code}]" in result.output
