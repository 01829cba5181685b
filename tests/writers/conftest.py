import asyncio
from functools import cache

import pytest

from depute.core.settings import SandboxSettings
from depute.workspace import sandbox
from tests.support.agents import write


@pytest.fixture(autouse=True)
def _identity(home):
    settings = '[user]\nname = Test\nemail = test@example.com\n[protocol "file"]\nallow = always\n'
    write(home / ".gitconfig", settings)


@cache
def _has_overlays():
    return asyncio.run(sandbox.detect(SandboxSettings(), {})).scratch_layer


@pytest.fixture(autouse=True, scope="module")
def _bubblewrap():
    if not _has_overlays():
        pytest.skip("These need bubblewrap with overlays.")
