import pytest


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    """More than there may be cores, so they must not spin."""
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    monkeypatch.setenv("OMP_SCHEDULE", "dynamic,2")
    monkeypatch.setenv("TSAN_OPTIONS", "halt_on_error=1 atexit_sleep_ms=0")
