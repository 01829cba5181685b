"""Tries at one part, in any order."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.cluster.worker.fence import Attempt, SupersededError

RANKS = st.tuples(st.integers(1, 3), st.integers(1, 12))


def take(part, rank):
    return Attempt.take(part, *rank, lambda folder: (folder / "log").touch())


def append(attempt, text):
    with (attempt.folder / "log").open("a") as log:
        log.write(text)


class KilledError(Exception):
    pass


def killed(_):
    raise KilledError


@given(st.lists(st.tuples(RANKS, st.booleans()), unique_by=lambda each: each[0], max_size=8))
def test_only_the_latest_try_writes_and_it_has_all_that_was_written(arrivals):
    with tempfile.TemporaryDirectory() as folder:
        part, answer = Path(folder, "part"), Path(folder, "answer")
        earlier, written, latest = [], "", (0, 0)
        for rank, dies in arrivals:
            if rank < latest:
                with pytest.raises(SupersededError):
                    take(part, rank)
                continue
            latest = rank
            if dies:
                with pytest.raises(KilledError):
                    Attempt.take(part, *rank, killed)
            else:
                attempt = take(part, rank)
                assert (attempt.folder / "log").read_text() == written
                append(attempt, str(rank))
                attempt.publish(str(rank).encode(), answer)
                written += str(rank)
            for stale in earlier:
                with pytest.raises(FileNotFoundError):
                    append(stale, "stale")
                with pytest.raises(FileNotFoundError):
                    stale.publish(b"stale", answer)
            earlier += [] if dies else [attempt]


def test_of_tries_that_begin_at_once_the_latest_ends_with_the_work(tmp_path):
    def race(part, number):
        with suppress(OSError, SupersededError):
            take(part, (1, number))

    for part in (tmp_path / str(number) for number in range(40)):
        append(take(part, (1, 1)), "work")
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(race, [part] * 4, range(2, 6)))

        last = take(part, (1, 6))

        assert (last.folder / "log").read_text() == "work"
        assert list(part.iterdir()) == [last.folder]
