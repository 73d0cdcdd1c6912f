"""Builds survive a cache that is small, damaged or unusable, and a warm one runs no tool."""

import os
import shutil
from pathlib import Path

import pytest

import odyssey
from odyssey.cache import trim
from odyssey.native import compiler

SQUARE = "SUBROUTINE F(X,Y)\nY = X*X\nEND"


@pytest.fixture
def load(fortran):
    source = fortran(SQUARE)
    return lambda: odyssey.load(source, "f", "x", "y")


@pytest.fixture
def entries(load, cache, tmp_path, monkeypatch):
    """The folder of entries of a private cache, which has all that `load` needs."""
    load()
    shutil.copytree(cache, tmp_path / "cache")
    monkeypatch.setenv("ODYSSEY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "entries"


@pytest.fixture
def tasks(entries, monkeypatch):
    """What the compiler and the linker are asked to do from now on."""
    asked, run = [], compiler._run
    monkeypatch.setattr(compiler, "_run", lambda *given: asked.append(given[1]) or run(*given))
    return asked


def test_a_warm_load_runs_no_tool_and_its_entries_are_evicted_last(
    load, entries, tasks, monkeypatch
):
    for entry in entries.iterdir():
        os.utime(entry, (0, 0))
    assert load()(3.0) == 9
    used = {entry for entry in entries.iterdir() if entry.stat().st_mtime}
    limit = sum(entry.stat().st_size for entry in used) / 0.9  # trimming leaves a tenth free
    monkeypatch.setenv("ODYSSEY_CACHE_SIZE", str(int(limit) + 1))
    trim()
    assert set(entries.iterdir()) == used
    assert load()(3.0) == 9
    assert tasks == []


def test_damaged_entries_are_rebuilt_and_replaced(load, entries, tasks):
    for number, entry in enumerate(entries.iterdir()):
        data = bytearray(entry.read_bytes())
        data[-1] ^= 1
        entry.write_bytes(data[: len(data) // 2] if number % 2 else data)
    assert load()(3.0) == 9
    assert {f"compile {Path('f.f').absolute()}", "run f2py", "link"} <= set(tasks)
    tasks.clear()
    assert load()(3.0) == 9
    assert tasks == []


def test_a_model_outlives_its_entries_and_its_sources(load, entries, monkeypatch):
    monkeypatch.setenv("ODYSSEY_CACHE_SIZE", "1")
    f = load()
    _, first = f.vjp(3.0)
    assert [path.name for path in entries.parent.rglob("*") if path.is_file()] == ["sizes"]
    Path("f.f").write_text("")
    _, second = f.vjp(4.0)  # loads the library again, since the first still holds its tape
    assert (first(1.0), second(1.0), f(5.0)) == (6, 8, 25)


def test_a_cache_that_cannot_be_written_is_not_needed(load, monkeypatch):
    monkeypatch.setenv("ODYSSEY_CACHE", "f.f/not a folder")
    assert load()(3.0) == 9
