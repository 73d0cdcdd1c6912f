"""Derived heads as a user's program calls them: with its own types, and one state."""

from pathlib import Path

from modern.running import built_and_run, generated
from odyssey import frontend
from odyssey.driver import Request, generate

HERE = Path(__file__).parent / "callers"
REQUESTS = [
    Request("fill", ("g",), ("g%sums",)),
    Request("fill", ("g",), ("g",), vector=True),
    Request("shapes::fill", ("scale", "shift"), ("g%sums",), "cotangent"),
    Request("fill", ("scale",), ("g%sums",), "cotangent", split=True),
    Request("total", ("s", "a"), ("total",), "cotangent"),
    Request("step", ("rate", "shapes::old"), ("j",), "cotangent"),
    Request("outside", mode="cotangent", wrt=("a",), of=("b",)),
    Request("weigh", ("by",), ("b",)),
]


def test_a_program_calls_derived_heads_beside_its_own(tmp_path):
    files, replacements = [], set()
    for request in REQUESTS:
        sources = frontend.read([HERE / "model.f90"], heads=[request.head])
        files += generated(sources, request, tmp_path)
        replacements.add((tmp_path / "model_odyssey.f90").read_text())
    assert len(replacements) == 1
    files = [name for name in files if not name.endswith("/model.f90")]
    assert "done" in built_and_run(tmp_path, files, (HERE / "main.f90").read_text())


def test_the_lists_of_sources_for_two_heads_can_be_joined(tmp_path):
    (tmp_path / "m.f90").write_text(
        "module m\ncharacter(9), private :: a = 'private'\n"
        "contains\nsubroutine f(x)\nx = x*x\nend\nend"
    )
    program = frontend.read([tmp_path / "m.f90"], heads=["f"]).program
    assert not generate(program, Request("f")).replaced
    assert "'private'" in generate(program, Request("f", replaces_all=True)).files["m_odyssey.f90"]
