import pytest

from tests.support.collector import Collector


@pytest.fixture
def collector(project, monkeypatch):
    with Collector() as collector:
        for name, value in collector.environ().items():
            monkeypatch.setenv(name, value)
        yield collector
