import pytest
from click.testing import CliRunner

from odyssey.cli import odyssey as command_line


@pytest.fixture
def odyssey(tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(arguments, status=0):
        result = CliRunner().invoke(
            command_line, f"--traceback {arguments}", catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return run
