"""Every text passes through here on its way into a page."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from depute.core.text import clip_middle, printable
from depute.loop.secrets import PLACEHOLDER

MOST_BYTES = 1_000_000

_LEFT_OUT = "\n\n[The middle is left out of this page. The run's journal has it all.]\n\n"
# A key that was pasted into a prompt need not be in the environment when the page is made.
_KEY_SHAPES = {
    "sk-": r"(?=[a-z_-]{0,40}[A-Z\d])[\w-]{32,}",
    "AIza": r"[\w-]{35,}",
    "hf_": r"[A-Za-z\d]{34,}",
    "ABSK": r"[A-Za-z\d+/=]{100,}",
    "bedrock-api-key-": r"[A-Za-z\d+/=]{100,}",
}
_KEY = re.compile(rf"(?:(?<![A-Za-z\d])|(?<=\\[nt]))(?:{'|'.join(map(''.join, _KEY_SHAPES.items()))})")


class Scrubber:
    def __init__(self, hide: Callable[[str], str]) -> None:
        """`hide` removes the secrets that are known."""
        self._hide = hide

    def text(self, text: str) -> str:
        """Keys go first, since one that is cut in two would no longer be found."""
        text = self._hide(text)
        if any(map(text.__contains__, _KEY_SHAPES)):
            text = _KEY.sub(PLACEHOLDER, text)
        return printable(clip_middle(text, MOST_BYTES, _LEFT_OUT))

    def json(self, value: object) -> bytes:
        """Safe inside a `script` element, which only a `<` can end or confuse."""
        return msgspec.json.encode(self._throughout(value)).replace(b"<", rb"\u003c")

    def _throughout(self, value: Any) -> Any:
        if isinstance(value, str):
            return value and self.text(value)
        if isinstance(value, list | tuple):
            return [*map(self._throughout, value)]
        if isinstance(value, msgspec.Struct):
            return type(value)(
                **{name: self._throughout(getattr(value, name)) for name in value.__struct_fields__}
            )
        return value


def laid_out(data: object) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False)


def arguments_laid_out(arguments: str) -> str:
    """One a line, with strings as they read. What is not a JSON object stays as the model wrote it."""
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(arguments), dict):
            texts = (
                (name, each if isinstance(each, str) else laid_out(each)) for name, each in fields.items()
            )
            return "\n".join(name + (":\n" if "\n" in text else ": ") + text for name, text in texts)
    return arguments
