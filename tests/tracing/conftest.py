import pytest

from tests.support.collector import Collector
from tests.support.servers import set_environ


@pytest.fixture
def collector(project, monkeypatch):
    with Collector() as collector:
        set_environ(monkeypatch, collector.environ())
        yield collector
