"""When a run was at work. The timeline folds away the pauses in between."""

from collections.abc import Iterable

from depute.views.page.shapes import Span

_SHORTEST_PAUSE_SECONDS = 2
_SHORTEST_PAUSE_SHARE = 0.02


def periods_of(stretches: Iterable[Span]) -> list[Span]:
    """In order, and covering every stretch. A pause that takes little room is left inside one."""
    busy = _joined(sorted(stretches), 0)
    worked = sum(ended - began for began, ended in busy)
    return _joined(busy, max(_SHORTEST_PAUSE_SECONDS, worked * _SHORTEST_PAUSE_SHARE / max(1, len(busy))))


def _joined(spans: list[Span], pause: float) -> list[Span]:
    joined = spans[:1]
    for began, ended in spans[1:]:
        if began - joined[-1][1] > pause:
            joined.append((began, ended))
        else:
            joined[-1] = joined[-1][0], max(joined[-1][1], ended)
    return joined
