"""Every text passes through here on its way into a page."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import msgspec

from depute.core.arguments import parse_arguments
from depute.core.errors import ToolError
from depute.core.hiding import hide_credentials, hide_each
from depute.core.text import clip_middle, printable
from depute.views.arguments import listed

MOST_BYTES = 1_000_000

_LEFT_OUT = "\n\n[The middle is left out of this page. The run's journal has it all.]\n\n"


class Scrubber:
    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets

    def text(self, text: str) -> str:
        """Keys go first, since one that is cut in two would no longer be found."""
        return printable(clip_middle(self._hidden(text), MOST_BYTES, _LEFT_OUT))

    def finds_secret(self, text: str) -> bool:
        return self._hidden(text) != text

    def json(self, value: object) -> bytes:
        """Safe inside a `script` element, which only a `<` can end or confuse, and in a CI runner's log."""
        encoded = msgspec.json.encode(self._throughout(value))
        return encoded.replace(b"<", rb"\u003c").replace(b"##[", rb"#\u0023[")

    def _hidden(self, text: str) -> str:
        """A key that was pasted into a prompt need not be in the environment when the page is made."""
        return hide_credentials(hide_each(text, self._secrets))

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
    """What is not a JSON object stays as the model wrote it."""
    with suppress(ToolError, RecursionError):
        # With a margin, a secret of several lines would no longer be found whole.
        return listed(parse_arguments(arguments), margin="", indent=2)
    return arguments
