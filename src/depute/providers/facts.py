"""A model's window, output limit and price."""

import re
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from depute.core.model import FREE, ModelInfo, Price
from depute.core.settings import ModelSettings
from depute.providers.choosing import Choice
from depute.providers.claude import identify

TABLE = Path(__file__).with_name("prices.tsv")

_UNKNOWN_WINDOW = 32_768
_UNKNOWN_OUTPUT = 16_384
_SMALLEST_OLLAMA_WINDOW = 4096
_RESULT_TOKENS = 10_000
_SNAPSHOT = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d|latest)$")
# The table has no output limits, and lacks some windows. The first pattern that fits gives both.
_SIZES = (
    (r"gpt-.*chat|gpt-4o", 128_000, 16_384),
    (r"gpt-4\.1", 1_000_000, 32_768),
    (r"gpt-[34]", 8192, 4096),
    (r"gpt-[5-9]", 272_000, 128_000),
    (r"o[134]\b", 200_000, 65_536),
    (r"gemini-(2\.5|[3-9])", 1_000_000, 65_536),
    (r"gemini-", 32_768, 8192),
)


class Listed(Struct, frozen=True, array_like=True):
    window: int | None = None
    price: Price | None = None


def model_info(choice: Choice, own: ModelSettings, window_in_force: int | None = None) -> ModelInfo:
    """The user's settings come first, except that a window cannot exceed the one that the server reports."""
    if choice.provider == "ollama":
        listed = Listed(_SMALLEST_OLLAMA_WINDOW, None if choice.model.endswith("cloud") else FREE)
    else:
        listed = _look_up(choice)
    usual_window, usual_output = _usual_sizes(choice.model)
    stated = [size for size in (own.window, window_in_force) if size]
    window = min(stated, default=listed.window or usual_window)
    return ModelInfo(
        name=choice.name,
        window=window,
        max_output=own.max_output or min(usual_output, window // 4),
        price=own.price or listed.price,
        result_tokens=min(_RESULT_TOKENS, window // 5),
    )


def _look_up(choice: Choice) -> Listed:
    """A maker's list price holds at any address. OpenRouter's prices, which can be zero, hold only there."""
    model = choice.model.removeprefix("models/")
    names = [model, _SNAPSHOT.sub("", model)]
    if choice.provider == "openrouter":
        names = [f"openrouter:{name}" for name in names]
    table = _table()
    for name in names:
        # One search and one small decode cost less than parsing every row at start-up.
        if (start := table.find(f"\n{name}\t")) >= 0:
            row = table[start + len(name) + 2 : table.index("\n", start + 1)]
            return msgspec.json.decode(row, type=Listed)
    return Listed()


@cache
def _table() -> str:
    return TABLE.read_text(encoding="utf-8")


def _usual_sizes(model: str) -> tuple[int, int]:
    if claude := identify(model):
        return 200_000, claude.max_output
    name = model.rpartition("/")[2]
    fitting = ((window, output) for pattern, window, output in _SIZES if re.match(pattern, name))
    return next(fitting, (_UNKNOWN_WINDOW, _UNKNOWN_OUTPUT))
