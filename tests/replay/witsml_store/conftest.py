import pytest

from rigstate.replay.witsml_store.options import PASSWORD_VARIABLE, USERNAME_VARIABLE
from tests.support.witsml_store import PASSWORD, USERNAME


@pytest.fixture(autouse=True)
def store_environment(monkeypatch):
    """The test store's credentials, and no proxy."""
    monkeypatch.setenv(USERNAME_VARIABLE, USERNAME)
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monkeypatch.setenv("no_proxy", "*")
