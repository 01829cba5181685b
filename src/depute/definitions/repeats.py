"""Keys that are set twice within a value, where keeping the last could lose a restriction."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from depute.core.agent import mentions_guard
from depute.core.settings import DEEPEST_FRONTMATTER

Keys = tuple[str, ...]
"""The keys that lead from a value to something within it."""
Pairs = list[tuple[str, Any]]


class _WithRepeats(dict[str, Any]):
    """Each key has its last value."""

    written: Pairs


def mapping_of(pairs: Pairs) -> dict[str, Any]:
    if len(mapping := dict(pairs)) == len(pairs):
        return mapping
    marked = _WithRepeats(mapping)
    marked.written = pairs
    return marked


def as_written(mapping: dict[str, Any]) -> Iterable[tuple[str, Any]]:
    return mapping.written if isinstance(mapping, _WithRepeats) else mapping.items()


def merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """To override a key of `base` is no repeat, but those within either stay on record."""
    both = base | own
    again = [(key, both.get(key)) for each in (base, own) for key in _repeated_keys(each)]
    return mapping_of([*both.items(), *again * 2])  # A repeated `<<` is no longer in `both`.


def anywhere(_: Keys) -> bool:
    return True


def in_a_guard(keys: Keys) -> bool:
    return mentions_guard(keys[0]) or keys == ("<<",)


def repeat_in(field: str, value: Any, matters: Callable[[Keys], bool] = anywhere) -> str | None:
    """What to say of the first repeat that matters."""
    keys = next(filter(matters, _repeats(value, (), DEEPEST_FRONTMATTER)), None)
    return f"`{keys[-1]}` is set twice under `{'.'.join((field, *keys[:-1]))}`. Keep one." if keys else None


def _repeated_keys(mapping: dict[str, Any]) -> list[str]:
    if not isinstance(mapping, _WithRepeats):
        return []
    return [key for key, times in Counter(key for key, _ in mapping.written).items() if times > 1]


def _repeats(value: Any, above: Keys, levels: int) -> Iterator[Keys]:
    if levels and isinstance(value, dict):
        yield from ((*above, key) for key in _repeated_keys(value))
        for key, each in value.items():
            yield from _repeats(each, (*above, key), levels - 1)
    elif levels and isinstance(value, list):
        for each in value:
            yield from _repeats(each, above, levels - 1)
