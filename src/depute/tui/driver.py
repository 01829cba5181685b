"""Textual's terminal driver, made to outlast a terminal that closes or sends what is no UTF-8."""

import io
from contextlib import suppress
from typing import Any

from textual.drivers.linux_driver import LinuxDriver


class _Forgiving(io.TextIOWrapper):
    """If a write fails, Textual's writing thread dies, and the app then waits for it for ever."""

    def write(self, text: str, /) -> int:
        with suppress(OSError):
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()


class Driver(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._file = _Forgiving(io.BufferedWriter(io.FileIO(2, "w", closefd=False)), "utf-8", "replace")
        self._is_suspended = False

    def suspend_application_mode(self) -> None:
        super().suspend_application_mode()
        self._is_suspended = True

    def resume_application_mode(self) -> None:
        """A hang-up brings SIGCONT too. Starting again for that would leave threads that nothing ends."""
        if self._is_suspended:
            super().resume_application_mode()  # After `bg`, this gives up, and `fg` must try again.
            self._is_suspended = not (self._writer_thread and self._writer_thread.is_alive())

    def run_input_thread(self) -> None:
        with suppress(OSError):  # The terminal has closed, which SIGHUP tells too.
            while not self.exit_event.is_set():
                with suppress(UnicodeDecodeError):
                    super().run_input_thread()
