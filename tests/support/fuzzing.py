"""Damaged copies of samples, and a measure of how a parser's work grows."""

import re
import signal
import time
from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

AWKWARD = (
    *("\0", "\t", "\r", "\n", "\n\n", " ", "\f", "\x1b", "\x85", "\xa0", "\u2028", "\ufeff", "\u200b"),
    *("\xe9", "\xdf", "\u0130", "\xb2", "\u0663", "\U0001f600", "9" * 30, "9" * 5000, "-1", "0", "a"),
    *"\"'\\`#:,.-*()[]{}<>/|&!?$%=",
)
SURROGATES = ("\ud800", "\udcff")
JSON_VALUES = (
    *(None, True, False, 0, -1, 1.5, 1e308, 2**63, 10**400, -(10**400), float("nan"), float("inf")),
    *("", " ", "x", "\0", "\ud83d", "{", [], [None], [[]], ["x"], [{}], {}, {"": None}, {"\ud83d": "\ud83d"}),
)


def fuzzed(share=1):
    """Calls a test with a `chance`, for this share of the examples of the profile in force.

    Hypothesis picks only the seed, since its own draws would cost more than most parsers do.
    """
    examples = max(1, int(settings().max_examples * share))
    phases = [Phase.explicit, Phase.generate]  # A smaller seed gives no smaller input.
    plan = settings(
        max_examples=examples, phases=phases, suppress_health_check=[HealthCheck.function_scoped_fixture]
    )
    return lambda test: plan(given(chance=st.randoms(use_true_random=True))(test))


def shown(value):
    """A failure will print it."""
    note(ascii(value))
    return value


def mutated(chance, text, words):
    """After one to four slips, each to a few characters or to a line."""
    for _ in range(chance.randint(1, 4)):
        if chance.random() < 0.25:
            text = "\n".join(reordered(chance, text.split("\n")))
            continue
        start = _place(chance, text)
        end = start + chance.choice([0, 0, 1, 1, 2, 5, 20])
        new = "".join(chance.choices(chance.choice([words, AWKWARD]), k=chance.choice([0, 1, 1, 1, 2, 3])))
        text = text[:start] + new + text[end:]
    return text


def _place(chance, text):
    anywhere = chance.randint(0, len(text))
    edge = re.compile(r"\b|$", re.MULTILINE).search(text, anywhere)
    return chance.choice([anywhere, edge.start()])


def reordered(chance, items):
    """With one of them dropped, repeated or moved."""
    items = list(items)
    if items:
        index = chance.randrange(len(items))
        chosen = items.pop(index) if chance.random() < 0.7 else items[index]
        if chance.random() < 0.6:
            items.insert(chance.randint(0, len(items)), chosen)
    return items


def retyped(chance, value, values=JSON_VALUES):
    """JSON with one part, at any depth, left out or replaced."""
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.1:
        return chance.choice(values)
    copy = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del copy[key]
    else:
        copy[key] = retyped(chance, value[key], values)
    return copy


def pieces(chance, data):
    cuts = sorted(chance.choices(range(len(data) + 1), k=chance.choice([1, 3, 30, 300])))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def pumped(chance, text, words):
    """What stands before a run, the piece that the run repeats, and what follows it."""
    start = _place(chance, text)
    own = text[start : start + chance.choice([1, 2, 5, 20, 60])]
    drawn = "".join(chance.choice(chance.choice([words, AWKWARD]))[:60] for _ in range(chance.randint(1, 3)))
    return text[:start], chance.choice([own, drawn, drawn]) or " ", chance.choice([text[start:], "", "\0"])


class _OutOfTime(BaseException):
    pass


def _cpu_seconds(work, most):
    def stop(*_):
        raise _OutOfTime

    earlier, start = signal.signal(signal.SIGVTALRM, stop), time.thread_time()
    with suppress(_OutOfTime):
        signal.setitimer(signal.ITIMER_VIRTUAL, most)
        try:
            work()
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, earlier)
    return time.thread_time() - start


def grows_linearly(parse, before, piece, after, size=48_000):
    """Whether 16 times the input takes under 64 times the CPU. A quadratic parser would take 256 times.

    A ratio holds on a machine of any speed. Each try has another length, so that no cache answers it.
    """

    shown((before, piece, after))

    def seconds(length, more, most):
        text = before + piece * (length // len(piece) + more) + after
        return _cpu_seconds(lambda: parse(text), most)

    for more in range(3):
        allowed = 64 * max(seconds(size // 16, more, 5), 0.002)
        if seconds(size, more, min(2 * allowed, 10)) < min(allowed, 5):
            return True
    return False
