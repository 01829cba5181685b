"""Converting each field's value. A converter raises `ValueError`, saying what it expected."""

import json
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any, get_args

from depute.core.errors import did_you_mean
from depute.core.json_text import with_whole_characters
from depute.core.model import CacheTtl
from depute.core.rules import fold, split_rules
from depute.definitions.repeats import mapping_of, repeat_in

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SECONDS = {
    **dict.fromkeys(("ms", "milli", "millisecond"), 0.001),
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hour"), 3600),
}
BULLET = re.compile(r"(?m)^[ \t]*[*+\u2022][ \t]+(?=\w)")


def word(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError("a single value")
    return unicodedata.normalize("NFC", str(value)).strip().strip("\u2018\u2019\u201c\u201d")


def prose(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value.strip()


def flag(value: Any) -> bool:
    if (truth := _TRUTH.get(word(value).lower())) is None:
        raise ValueError("true or false")
    return truth


def count(value: Any) -> int:
    text = word(value)
    if not re.fullmatch(r"[0-9]{1,12}(\.0)?|[0-9]{1,3}([,_][0-9]{3}){1,3}", text) or not text.strip("0.,_"):
        raise ValueError("a whole number above 0")
    return int(re.sub(r"[,_]|\.0$", "", text))


def dollars(value: Any) -> float:
    return _positive(re.sub(r"(?i)^\$|usd$", "", word(value)), "an amount above 0, such as 0.50")


def seconds(value: Any, usual_unit: str = "s") -> float:
    match = re.fullmatch(r"([\d.]+)\s*([a-z]*)", word(value).lower())
    unit = (match and match[2]) or usual_unit
    unit = unit.removesuffix("s") if len(unit) > 2 else unit
    expected = "seconds, or a time such as 5m"
    if not match or unit not in _SECONDS:
        raise ValueError(expected)
    return _positive(match[1], expected) * _SECONDS[unit]


def _positive(text: str, expected: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise ValueError(expected) from None
    if not 0 < number < math.inf:
        raise ValueError(expected)
    return number


def one_of(choices: Any, **synonyms: str | None) -> Callable[[Any], str | None]:
    """A converter to a member of the Literal type `choices`."""
    members = get_args(choices)
    by_folded: dict[str, str | None] = {fold(member): member for member in members} | synonyms

    def convert(value: Any) -> str | None:
        if (folded := fold(word(value))) not in by_folded:
            raise ValueError(f"one of {', '.join(members)}.{did_you_mean(folded, members)}".removesuffix("."))
        return by_folded[folded]

    return convert


def names(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("a list of names")
    try:
        # Joined first, because YAML splits `[Agent(a, b)]` at its comma.
        return tuple(split_rules(", ".join(BULLET.sub("", item) for item in items)))
    except ValueError:
        raise ValueError("a list whose parentheses pair up") from None


def mapping(value: Any) -> dict[str, Any]:
    is_text = isinstance(value, str)
    try:
        value = json.loads(with_whole_characters(value), object_pairs_hook=mapping_of) if is_text else value
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ValueError("a mapping")
    if is_text and repeat_in("", value):
        raise ValueError("a mapping that sets no key twice")
    return value


def servers(value: Any) -> tuple[Any, ...]:
    if isinstance(value, dict):
        return tuple({name: config} for name, config in value.items())
    return tuple(value) if isinstance(value, list) else names(value)


def compact_window(value: Any) -> int:
    if not 100_000 <= (tokens := count(value)) <= 1_000_000:
        raise ValueError("between 100000 and 1000000")
    return tokens


def cache_ttl(value: Any) -> str | None:
    return one_of(CacheTtl)(mapping(value).get("cacheTtl", "5m"))
