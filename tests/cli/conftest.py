from pathlib import Path

import pytest
from click.testing import CliRunner

from odyssey.cli import odyssey as command_line

COST = """\
      SUBROUTINE COST(N,X,Y)
      INTEGER N
      DOUBLE PRECISION X(N),Y,T
      CALL SQUARE(X(1),T)
      Y = T*X(N)
      END
      SUBROUTINE SQUARE(A,B)
      DOUBLE PRECISION A,B
      B = A*A
      END
"""
ALIASED = """\
      SUBROUTINE TOP(X,Y)
      CALL MIDDLE(X,Y)
      END
      SUBROUTINE MIDDLE(X,Y)
      Y = X
C     </script><b>a remark</b>
      CALL TWICE(Y,Y)
      END
      SUBROUTINE TWICE(A,B)
      B = 2*A
      B = B*A
      END
"""


@pytest.fixture
def odyssey(tmp_path, monkeypatch):
    """Runs a command line in a folder that holds src/cost.f and aliased.f."""
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/cost.f").write_text(COST)
    Path("aliased.f").write_text(ALIASED)

    def run(arguments, status=0):
        result = CliRunner().invoke(command_line, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
