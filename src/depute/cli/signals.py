"""Ending in good order when the user, or the system, asks."""

import asyncio
import signal
from collections.abc import Callable

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def on_signals(stop: Callable[[int], object]) -> list[int]:
    """`stop` gets the signal's number, and so does the list. A second SIGINT or SIGTERM ends the process."""
    loop, received = asyncio.get_running_loop(), []

    def interrupt(number: int) -> None:
        received.append(number)
        stop(number)
        loop.remove_signal_handler(number)
        # A closing terminal hangs up twice, once by the shell and once by the system.
        signal.signal(number, signal.SIG_IGN if number == signal.SIGHUP else signal.SIG_DFL)

    for number in _SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # `nohup` ignores one.
            loop.add_signal_handler(number, interrupt, number)
    return received
