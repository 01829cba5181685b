import pytest

from depute.core import withholding
from depute.github import client
from tests.support.github import GitHub
from tests.support.servers import set_environ


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr(withholding, "_held", {})
    monkeypatch.setattr(client, "PAUSE_SECONDS", 0)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with GitHub(tmp_path) as hub:
        set_environ(monkeypatch, hub.environ())
        yield hub
