"""Writing the debug log, without secrets and without anything that a terminal would obey."""

import logging
import os
import stat
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self, TextIO

from depute.core.errors import UsageError
from depute.core.text import clip_middle, printable
from depute.runtime import redaction

_RECORD_BYTES = 16_000


class Log(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.path: Path | None = None
        self._file: TextIO | None = None

    @classmethod
    def install(cls) -> Self:
        """Libraries' warnings pass through it too. Their own debug lines, which quote requests, stay off."""
        log = cls()
        redaction.remember(os.environ)
        logging.getLogger().addHandler(log)
        logging.getLogger("depute").setLevel(logging.DEBUG)
        logging.captureWarnings(True)
        threading.excepthook = lambda crash: log.failure(crash.exc_value)
        return log

    def move_to(self, path: Path) -> None:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.fchmod(descriptor, 0o600)
        except OSError as error:
            raise UsageError(f"The debug log cannot be written to {path}: {error.strerror}.") from None
        earlier, self._file, self.path = self._file, os.fdopen(descriptor, "a", encoding="utf-8"), path
        if earlier:
            earlier.close()

    def failure(self, error: BaseException | None) -> None:
        logging.getLogger("depute").debug("failed", exc_info=error)

    def emit(self, record: logging.LogRecord) -> None:
        # A log that cannot be written must not fail the run, and `handleError` would print the raw record.
        with suppress(Exception):
            text = printable(clip_middle(redaction.redact(self.format(record)), _RECORD_BYTES))
            # While the progress line moves, `sys.stderr` is a stand-in that prints whole lines above it.
            stream = self._file or sys.stderr
            # Further lines are indented, so that none can pass for a record.
            stream.write(f"{record.levelname.lower()}: {text}".replace("\n", "\n    ") + "\n")
            stream.flush()
