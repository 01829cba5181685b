"""The scripted model that the commands talk to."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tests.support.servers import Call, ModelServer, Received

REPORT = "The module does what its name says, and I found no fault in it. " * 10
LAVISH = ("--max-budget-usd", "9999")

Script = Callable[[Received], object]

_SOURCE = re.compile(r"src/[\w/.-]+\.py")


@contextmanager
def serving(script: Script) -> Iterator[None]:
    def answer(request: Received) -> object:
        server.requests.clear()
        return script(request)

    with ModelServer(answer) as server:
        os.environ.update(server.environ())
        yield


def source_in(text: str) -> str:
    return _SOURCE.findall(text)[0]


def reader(request: Received) -> Call | str:
    """Reads the first file that the task names, and cites it."""
    path = source_in(request.prompts[0])
    return f"{REPORT}See {path}:1." if request.results else Call("Read", {"file_path": path})
