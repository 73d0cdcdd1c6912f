import os

import pytest


@pytest.fixture(scope="session")
def flang():
    return os.environ.get("FLANG", "flang")
