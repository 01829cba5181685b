"""Doing one part of a job, from wherever the last try left it, and storing its answer once."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.cluster.flow import Ticket, Verdict
from depute.cluster.papers import REDUCER, VERSION, Answer, Job, report_without_agent
from depute.cluster.worker.fence import Attempt, SupersededError
from depute.cluster.worker.grounds import Ground
from depute.cluster.worker.hosting import STORED_FOLDERS, PartHost
from depute.cluster.worker.restoring import save_copies
from depute.cluster.worker.sittings import Sitting
from depute.cluster.worker.working import alone, work
from depute.core.calling import to_the_end
from depute.core.errors import GitError, StorageError, UntrustedGuardError, UsageError
from depute.core.receipt import Cause
from depute.core.stored_json import as_json, load_json, save_json
from depute.core.text import well_formed
from depute.journal.runs import COMMAND_JOB
from depute.journal.steps import digest
from depute.providers.registry import Providers
from depute.runtime.api import Runtime
from depute.runtime.redaction import redact
from depute.workflows.each import Result
from depute.workflows.shortfall import is_worth_reducing
from depute.workspace.sandbox import Sandbox
from depute.workspace.sandbox.folders import remove_tree

MOST_TRIES = 10

_HISTORY = "tries.json"


class _History(Struct, frozen=True):
    sitting: int = 0
    tries: int = 0
    """In that sitting."""
    commit: str | None = None
    """Of the item's repository, whose branch may move between tries."""
    trouble: str = "its worker was lost"


class Part(Struct, kw_only=True):
    ticket: Ticket
    index: int
    job: Job
    sitting: Sitting
    providers: Providers
    sandbox: Sandbox
    tell: Callable[[str], None]
    history: _History = _History()
    attempt: Attempt | None = None
    """While it is at work."""
    damage: str | None = None
    """Why the last try's files cannot be restored."""

    async def perform(self, number: int) -> Verdict:
        """`number` counts Temporal's tries. Raises `OSError` or `StorageError` to call for another."""
        attempt, answer = await to_the_end(self._take, number)
        if not answer:
            if self.history.tries > 1:
                self.tell(f"Taking over {self}.")
            try:
                self.attempt = attempt
                answer = await self._answer(attempt)
            except Exception as error:
                await asyncio.to_thread(attempt.check_is_current)
                trouble = redact(well_formed(str(error))).removesuffix(".")
                with suppress(OSError):
                    await to_the_end(self._remember, attempt, replace(self.history, trouble=trouble))
                raise
            finally:
                self.attempt = None
                with suppress(StorageError):
                    await self.sitting.pool.exchange()
        if not answer:
            return Verdict()
        is_news = await to_the_end(self._store, attempt, answer)
        failure = answer.result.failure
        return Verdict(failure.cause, failure.halts, is_news) if failure else Verdict()

    def check_is_current(self) -> None:
        """Blocks. Raises `SupersededError`."""
        try:
            if attempt := self.attempt:
                attempt.check_is_current()
        except SupersededError:
            if self.attempt:  # Otherwise it has just ended, and cleared its folder away.
                raise

    def __str__(self) -> str:
        if self.job.items is None:
            return f"{self.job.agent} in run {self.ticket.run}"
        return f"{'the reducer' if self.index == REDUCER else f'item {self.index}'} of run {self.ticket.run}"

    def _take(self, number: int) -> tuple[Attempt, Answer | None]:
        run, job, sitting = self.sitting.run, self.job.id, self.ticket.sitting
        attempt = Attempt.take(run.part(job, self.index), sitting, number, self._prepare)
        return attempt, run.answer(job, self.index, sitting)  # Only now can no earlier try still give one.

    def _prepare(self, folder: Path) -> None:
        with suppress(FileNotFoundError, StorageError):
            self.history = load_json(folder / _HISTORY, _History, VERSION)
        try:
            save_copies(folder, self.ticket.run)
        except StorageError as error:
            self.damage = str(error)
        if self.history.sitting != self.ticket.sitting:
            self.history = _History(self.ticket.sitting, commit=self.history.commit)
        self.history = replace(self.history, tries=self.history.tries + 1)
        save_json(folder / _HISTORY, self.history, VERSION)
        for name in STORED_FOLDERS:
            (folder / name).mkdir(exist_ok=True)

    def _remember(self, attempt: Attempt, history: _History) -> None:
        attempt.publish(as_json(history, VERSION), attempt.folder / _HISTORY)
        self.history = history

    def _store(self, attempt: Attempt, answer: Answer) -> bool:
        """Whether no earlier sitting had an answer too."""
        run, job, sitting = self.sitting.run, self.job.id, self.ticket.sitting
        # A reducer's answer stands only as long as the items' do.
        is_final = answer.is_settled and self.index != REDUCER
        file = run.answer_file(job, self.index, None if is_final else sitting)
        attempt.publish(as_json(answer, VERSION), file)
        if is_final:
            attempt.discard()
        return not any(run.answer_file(job, self.index, each).exists() for each in range(1, sitting))

    async def _answer(self, attempt: Attempt) -> Answer | None:
        """None for a reducer that has nothing to combine."""
        if self.damage:
            return self._failed("storage_error", self.damage)
        if self.history.tries > MOST_TRIES:
            return self._failed("internal_error", f"It was tried {MOST_TRIES} times: {self.history.trouble}.")
        results = await asyncio.to_thread(self._to_combine)
        if self.index == REDUCER and not is_worth_reducing(results):
            return None
        await self.sitting.pool.exchange()
        try:
            async with self._ground(attempt) as ground, self._host(ground, attempt) as host:
                async with Runtime(host=host) as runtime:
                    result = await work(runtime, self.job, self.index, self.sitting.capper.charter, results)
                # A program that a check lacks may be there next time.
                lacks_program = result.failure and result.failure.cause == "no_command"
                is_settled = host.run.is_settled and not lacks_program
                return Answer(result=result, is_settled=is_settled, agents=tuple(host.run.shown))
        except GitError as error:
            return self._failed("isolation", f"{error}".removesuffix(".") + ".")
        except UntrustedGuardError as error:
            advice = self.sitting.capper.on_trust(is_the_submitters=not self.job.remote_for(self.index))
            return self._failed("hook", f"A worker cannot run it: {error} {advice}".rstrip())
        except UsageError as error:
            return self._failed("model_error", f"A worker cannot run it: {error}")

    def _to_combine(self) -> list[Result]:
        answers = (
            self.sitting.run.item_answers(self.job.id, self.ticket.sitting) if self.index == REDUCER else ()
        )
        return [each.result for each in answers]

    @asynccontextmanager
    async def _ground(self, attempt: Attempt) -> AsyncIterator[Ground]:
        if not (remote := self.job.remote_for(self.index)):
            yield await self.sitting.snapshot()
            return
        async with aclosing(Ground(self.sitting.quarters, self.sitting.capper, remote)) as ground:
            commit = await to_the_end(ground.clone, self.history.commit)
            await to_the_end(self._remember, attempt, replace(self.history, commit=commit))
            yield ground

    @asynccontextmanager
    async def _host(self, ground: Ground, attempt: Attempt) -> AsyncIterator[PartHost]:
        self.sitting.capper.check_model(self.job.model or "")
        setup = await ground.setup(self.job.own_agent)
        host = PartHost(self.sitting, ground, setup, attempt, self.providers, self.sandbox)
        try:
            yield host
        finally:
            await to_the_end(remove_tree, host.run.folder.parent)

    def _failed(self, cause: Cause, why: str) -> Answer:
        """For a part whose agent gave no receipt."""
        self.tell(f"Giving up on {self}. {why}")
        agent_id = self.job.id if self.job.id != COMMAND_JOB else digest(self.ticket.run, self.index, size=6)
        agent = (self.job.reducer if self.index == REDUCER else None) or self.job.agent
        report = report_without_agent(agent_id, agent, cause, redact(well_formed(why)))
        return Answer(result=alone(self.index, self.job.item(self.index), report), is_settled=False)
