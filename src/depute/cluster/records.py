"""Where a run's papers lie in the store. All of it blocks, and raises `StorageError` or `OSError`.

A sitting is one submission or one resumption. What is settled has a name without one.
"""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from depute.cluster.papers import REDUCER, VERSION, Answer, Charter, Ending, Job, Trouble
from depute.core.stored_json import load_json, save_json
from depute.journal.runs import ClusterRun
from depute.journal.steps import digest

_STOPPING = ".stopping"


class Records(ClusterRun):
    @property
    def snapshot(self) -> Path:
        return self.folder / "snapshot"

    @property
    def purse(self) -> Path:
        return self.folder / "purse"

    def part(self, job: str, index: int) -> Path:
        return self.folder / "parts" / f"{job}.{index}"

    @property
    def last_sitting(self) -> int:
        return max((int(each.stem) for each in self.folder.glob("charters/[0-9]*.json")), default=0)

    def charter(self, sitting: int) -> Charter:
        return load_json(self.charter_file(sitting), Charter, VERSION)

    def charter_file(self, sitting: int) -> Path:
        return self.folder / "charters" / f"{sitting}.json"

    def add_sitting(self, charter: Charter) -> int:
        sitting = self.last_sitting + 1
        save_json(self.charter_file(sitting), charter, VERSION)
        return sitting

    def job_ids(self) -> list[str]:
        files = self.folder.glob("jobs/[!.]*.json")
        return [each.stem for each in sorted(files, key=lambda each: each.stat().st_mtime_ns)]

    def job(self, job: str) -> Job:
        return load_json(self.folder / "jobs" / f"{job}.json", Job, VERSION)

    def save_job(self, job: Job) -> None:
        self._answers(job.id).mkdir(parents=True, exist_ok=True)
        save_json(self.folder / "jobs" / f"{job.id}.json", job, VERSION)

    def mark_steps(self, *, are_done: bool) -> None:
        if manifest := self.manifest():
            self.save(replace(manifest, steps="done" if are_done else "open"))

    def open(self, job: str, sitting: int) -> None:
        self.open_jobs.mkdir(exist_ok=True)
        self._token(job, sitting).touch()

    def goes_on(self, job: str, sitting: int) -> bool:
        return self._token(job, sitting).exists()

    def is_open(self, job: str, sitting: int) -> bool:
        """Even if it is stopping."""
        return self.goes_on(job, sitting) or self._token(job, sitting, _STOPPING).exists()

    def open_sittings(self, job: str = "*") -> dict[str, int]:
        """By job."""
        names = (each.name.split(".") for each in self.open_jobs.glob(f"{job}.*"))
        return {name: int(sitting) for name, sitting, *_ in names}

    def stop_marker(self, sitting: int) -> Path:
        """Tells a program not to submit the jobs that still wait with it."""
        return self.folder / "charters" / f"{sitting}.stopped"

    def ask_to_stop(self, job: str, sitting: int) -> None:
        with suppress(FileNotFoundError):
            self._token(job, sitting).rename(self._token(job, sitting, _STOPPING))

    def close(self, job: str, sitting: int, ending: Ending) -> None:
        save_json(self._answers(job) / f"end.{sitting}", ending, VERSION)
        for end in ("", _STOPPING):
            self._token(job, sitting, end).unlink(missing_ok=True)

    def ending(self, job: str, sitting: int) -> Ending:
        return load_json(self._answers(job) / f"end.{sitting}", Ending, VERSION)

    def note_trouble(self, sitting: int, text: str) -> None:
        """However many parts meet it, it is kept once."""
        (folder := self.folder / "troubles").mkdir(exist_ok=True)
        save_json(folder / f"{digest(text)}.{sitting}", Trouble(text), VERSION)

    def troubles(self, sitting: int) -> list[str]:
        return [
            load_json(each, Trouble, VERSION).text for each in self.folder.glob(f"troubles/[!.]*.{sitting}")
        ]

    def answer_file(self, job: str, index: int, sitting: int | None) -> Path:
        return self._answers(job) / (f"{index}.json" if sitting is None else f"{index}.{sitting}.json")

    def answer_files(self, job: str, sitting: int) -> dict[int, str]:
        """By index, the names of those that count in this sitting."""
        endings = ("json", f"{sitting}.json")
        pieces = ((name, *name.partition(".")) for name in os.listdir(self._answers(job)))
        return {int(index): name for name, index, _, rest in pieces if rest in endings}

    def read_answer(self, job: str, name: str) -> Answer:
        return load_json(self._answers(job) / name, Answer, VERSION)

    def answer(self, job: str, index: int, sitting: int) -> Answer | None:
        for file in (self.answer_file(job, index, None), self.answer_file(job, index, sitting)):
            with suppress(FileNotFoundError):
                return self.read_answer(job, file.name)
        return None

    def item_answers(self, job: str, sitting: int) -> list[Answer]:
        files = sorted(self.answer_files(job, sitting).items())
        return [self.read_answer(job, name) for index, name in files if index != REDUCER]

    def _answers(self, job: str) -> Path:
        return self.folder / "answers" / job

    def _token(self, job: str, sitting: int, end: str = "") -> Path:
        return self.open_jobs / f"{job}.{sitting}{end}"
