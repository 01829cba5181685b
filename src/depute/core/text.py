"""Measuring, clipping and decoding text."""

import json
import os
import re
import stat
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from depute.core.errors import UsageError

# Prose runs to four bytes a token and code to three and a half, so three errs on the safe side.
BYTES_PER_TOKEN = 3
FENCED_CODE = r"(?ms:^[ \t]*(?P<fence>```|~~~)[`~]*+[^`\n]*\n.*?(?:^[ \t]*(?P=fence)[`~]*|\Z))"
"""The pattern of a Markdown code block. A fence begins its line."""
MAX_USER_FILE_BYTES = 1024 * 1024

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def estimate_tokens(text: str) -> int:
    return -(-byte_size(text) // BYTES_PER_TOKEN)


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which undecodable names and arguments carry and JSON cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def clip_middle(text: str, limit: int, marker: str = "\n[...]\n") -> str:
    """Keeps both ends of `text`, within `limit` bytes, with `marker` for what is left out."""
    if byte_size(text) <= limit:
        return text
    data = text.encode(errors="replace")
    half = max(1, (limit - byte_size(marker)) // 2)
    return data[:half].decode(errors="ignore") + marker + data[-half:].decode(errors="ignore")


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def numbered(name: str) -> Iterator[str]:
    """Names to try until one is free."""
    return (f"{name}-{number}" if number > 1 else name for number in count(1))


def with_input(task: str, data: str) -> str:
    return f"{task}\n\n<input>\n{data}\n</input>" if data.strip() else task


def printable(text: str) -> str:
    """Spells out the characters that a terminal would obey."""
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    line = " ".join(printable(text[: width * 4]).split())
    return line if len(line) <= width else f"{line[: width - 1]}\u2026"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_in_words(size: int) -> str:
    """Exactly, as a limit must be named."""
    unit, name = next(each for each in ((1 << 20, "MB"), (1 << 10, "KB"), (1, "bytes")) if not size % each[0])
    return f"{size // unit:,} {name}"


def how_many_more(number: int) -> str:
    return f"There {'is' if number == 1 else 'are'} {number:,} more."


def dollars(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.4f}"


def encoding_of(data: bytes) -> str:
    """By its first bytes. One stray NUL among them does not make it UTF-16, which would garble all of it."""
    guess = json.detect_encoding(data)
    return "utf-8" if guess.startswith("utf-16-") and data[:4].count(0) < len(data[:4]) // 2 else guess


def decode(data: bytes, errors: str = "strict") -> str:
    """Unicode text as editors save it, with its line ends made `\\n`."""
    text = data.decode(encoding_of(data), errors)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def undecodable_line(error: UnicodeDecodeError) -> int:
    return error.object.count(b"\n", 0, error.start) + 1


def read_user_file(path: Path, *, may_be_pipe: bool = False, limit: int = MAX_USER_FILE_BYTES) -> str:
    """A file that the user wrote for depute, or a `UsageError` that says why it cannot be read.

    Reading a pipe can wait for ever, so `may_be_pipe` is only for a path that the user gave to a flag.
    """
    try:
        mode = path.stat().st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or (may_be_pipe and stat.S_ISFIFO(mode))):
            raise UsageError(f"{path}: not a text file, but a pipe, a socket or a device.")
        waiting = 0 if may_be_pipe else os.O_NONBLOCK
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | waiting)) as file:
            data = file.read(limit + 1) or b""
        if len(data) > limit:
            raise UsageError(f"{path}: not a text file of at most {size_in_words(limit)}.")
        return decode(data)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}:{undecodable_line(error)}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}.") from None
