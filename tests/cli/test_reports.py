import json
import re
from pathlib import Path

import pytest

from odyssey.diagnostics import Diagnostic, Position
from odyssey.report.text import format_diagnostic

ALIASED = "aliased.f --head top --wrt x --of y"


def test_text_has_calls_facts_and_findings(odyssey):
    result = odyssey(f"analyze {ALIASED}")
    assert "  TOP\n    MIDDLE\n      TWICE\n" in result.stdout
    assert "  MIDDLE  aliased.f:4\n    reads   X" in result.stdout
    assert "aliased.f:7:7: warning: " in result.stdout
    assert "TOP -> MIDDLE" in result.stdout
    assert result.stderr == ""


def test_json_has_routines_and_findings(odyssey):
    report = json.loads(odyssey(f"analyze {ALIASED} --format json").stdout)
    top = next(routine for routine in report["routines"] if routine["name"] == "TOP")
    assert (top["calls"], top["writes"], top["active"]) == (["MIDDLE"], ["Y"], ["X", "Y"])
    [finding] = report["diagnostics"]
    assert (finding["code"], finding["file"], finding["line"]) == (
        "aliased-arguments",
        "aliased.f",
        7,
    )
    assert finding["routine"] == "MIDDLE"
    assert finding["chain"][:2] == ["TOP", "MIDDLE"]
    assert finding["why"] and finding["advice"]


def test_a_tree_is_reported_despite_a_unit_that_cannot_be_read(odyssey):
    Path("src/bad.f").write_text("      SUBROUTINE F(X)\n      X = (X +\n      END\n")
    report = json.loads(odyssey("analyze src --format json", 1).stdout)
    assert [routine["name"] for routine in report["routines"]] == ["COST", "SQUARE"]
    assert report["diagnostics"][0]["severity"] == "error"


@pytest.mark.parametrize(
    ("statement", "code", "routines"),
    [("CALL GONE(X)", "missing-source", ["F"]), ("X = (", "syntax", [])],
)
def test_an_error_under_the_head_is_a_finding(odyssey, statement, code, routines):
    Path("f.f").write_text(f"      SUBROUTINE F(X)\n      {statement}\n      END\n")
    report = json.loads(odyssey("analyze f.f --head f --format json", 1).stdout)
    assert [routine["name"] for routine in report["routines"]] == routines
    assert (report["diagnostics"][0]["severity"], report["diagnostics"][0]["code"]) == (
        "error",
        code,
    )


def test_a_main_program_with_cycles_and_missing_routines_is_reported(odyssey):
    Path("main.f").write_text(
        "      PROGRAM P\n      CALL A(2)\n      END\n      RECURSIVE SUBROUTINE A(N)\n"
        "      IF (N.GT.0) CALL A(N-1)\n      CALL GONE\n      END\n"
    )
    tree = "  P\n    A\n      A  (see above)\n      GONE  (no source)\n"
    assert tree in odyssey("analyze main.f --head p").stdout


def test_sarif_places_findings_by_uri(odyssey):
    Path("aliased.f").rename("a b#.f")
    log = json.loads(odyssey("analyze 'a b#.f' --head top --format sarif").stdout)
    [result] = log["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (log["version"], result["ruleId"]) == ("2.1.0", "aliased-arguments")
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a%20b%23.f", 7)


def test_sarif_has_what_github_requires_and_counts_code_points(odyssey):
    cut = "      Y = LEN('\u00e9\u00e9')".encode().ljust(72) + b"+ X"
    Path("f.f").write_bytes(b"\tSUBROUTINE F(X,Y)\n" + cut + b"\n10\t  CALL G(X,)(\n\tEND\n")
    log = json.loads(odyssey(f"analyze {Path('f.f').absolute()} --format sarif", 1).stdout)
    [run] = log["runs"]
    assert "sarif-2.1.0" in log["$schema"]
    for rule in run["tool"]["driver"]["rules"]:
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert {place["artifactLocation"]["uri"] for place in places} == {"f.f"}
    assert [[*place["region"].values()] for place in places] == [[3, 6, 3, 17], [2, 71, 2, 74]]
    assert len({str(result["partialFingerprints"]) for result in run["results"]}) == 2


def test_a_string_in_a_graph_stays_text(odyssey):
    test = """IF (S.EQ.'\u00e9 "\\N" &lt;') Y = X*X"""
    source = f"      SUBROUTINE F(S,X,Y)\n      CHARACTER*9 S\n      {test}\n      END\n"
    Path("f.f").write_bytes(source.encode())
    graph = odyssey("graph f.f --head f --wrt x --of y --show computation").stdout
    assert """[label="'\u00e9 \\"\\\\N\\" &amp;lt;'",""" in graph


def test_the_page_holds_source_as_data_and_refers_to_nothing_outside(odyssey):
    page = odyssey(f"analyze {ALIASED} --format html").stdout
    data = json.loads(re.search(r'"application/json">(.*?)</script>', page)[1])
    assert [6, "C     </script><b>a remark</b>"] in data["diagnostics"][0]["excerpt"]
    assert "<b>" not in page
    assert not re.search(r"\b(src=|<link|@import|innerHTML)", page)


def test_graphs_have_the_edges(odyssey):
    assert '"COST" -> "SQUARE"' in odyssey("graph src").stdout
    dependencies = odyssey("graph src --head cost --show dependencies").stdout
    assert '"SQUARE:A" -> "SQUARE:B"' in dependencies
    assert '"SQUARE:B" -> "SQUARE:A"' not in dependencies


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    source = tmp_path / "f.f"
    source.write_bytes(b"      X = 1 \x1b[2J\r\n")
    text = format_diagnostic(Diagnostic("error", "syntax", "\x1b[2J", Position(str(source), 1)))
    assert "X = 1" in text
    assert "\x1b" not in text


def test_an_edited_line_is_shown_as_it_is_now(odyssey):
    for text in "Y = (X", "Y = (2*X":
        Path("bad.f").write_text(f"      SUBROUTINE F(X,Y)\n      {text}\n      END\n")
        assert text in odyssey("analyze bad.f", 1).stdout
