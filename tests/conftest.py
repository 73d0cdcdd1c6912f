import pytest

pytest.register_assert_rewrite("harness", "derivatives.harness")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither trust nor fill the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ODYSSEY_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("ODYSSEY_VERIFY", "1")
        yield
