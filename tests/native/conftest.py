from pathlib import Path

import pytest
from harness import fixed_form


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def scratch(cache, tmp_path, monkeypatch):
    """Each test has a folder to itself; all share a cache, and so f2py's work."""
    monkeypatch.setenv("ODYSSEY_CACHE", str(cache))
    monkeypatch.delenv("FFLAGS", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fortran():
    """Writes statements as a fixed-form file. A line may start with a label."""

    def write(text, name="f.f"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(fixed_form(text, double=False))
        return name

    return write
