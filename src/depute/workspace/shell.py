"""One agent's shell: each command is given a policy, and runs under the back end that enforces it."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from depute.core.errors import ToolError
from depute.core.shell import NOT_OWNED, TO_CHECK, Command, CommandResult, by_cause, kept_from, left_behind
from depute.core.text import well_formed
from depute.workspace.sandbox import Sandbox, bubblewrap, landlock, leftovers, seatbelt
from depute.workspace.sandbox.causes import Causes
from depute.workspace.sandbox.confinement import Confinement
from depute.workspace.sandbox.environment import without_secrets
from depute.workspace.sandbox.folders import AgentFolders, remove_tree
from depute.workspace.sandbox.git_controls import Repositories
from depute.workspace.sandbox.gitlinks import submodules_of
from depute.workspace.sandbox.history import Seal, sealer_in
from depute.workspace.sandbox.index import STILL_MARKED, Marks, marked_copy, tracked_among
from depute.workspace.sandbox.moving import Mover
from depute.workspace.sandbox.output import Output
from depute.workspace.sandbox.owning import CHANGED_MEANWHILE, OwnedPaths
from depute.workspace.sandbox.planting import STAYS, Watch
from depute.workspace.sandbox.policy import Access, Policy, Request, decide
from depute.workspace.sandbox.process import Launch, LaunchError, run_process
from depute.workspace.sandbox.scratch import ScratchLayer
from depute.workspace.sandbox.stand_ins import standing_in
from depute.workspace.sandbox.surroundings import Surroundings, existing, survey
from depute.workspace.sandbox.versions import stores_with
from depute.workspace.sandbox.worktrees import other_worktrees, release_branches


class AgentShell:
    """Holds nothing between commands but folders, and makes those when the first command runs."""

    def __init__(self, sandbox: Sandbox, confinement: Confinement, observers: asyncio.Semaphore) -> None:
        """`observers` bounds the commands that only look, of which an agent can run many at once."""
        self._observers = observers
        self._sandbox = sandbox
        self._confinement = confinement
        has_lent = confinement.isolation is not None and bool(confinement.isolation.lent)
        self._scratch_layer = sandbox.scratch_layer and (has_lent or not confinement.writes_anywhere)
        self._first_use = threading.Lock()
        self._folders: AgentFolders | None = None
        self._hold: BinaryIO | None = None
        self._surroundings: Surroundings | None = None
        self._layers: dict[Path, ScratchLayer] = {}

    async def run(self, command: Command) -> CommandResult:
        async with self._observers if command.observes and not command.output_file else nullcontext():
            return await self._run_on_thread(command)

    async def _run_on_thread(self, command: Command) -> CommandResult:
        stop = threading.Event()
        # A thread of its own, since a long command must not hold a place in the loop's small pool.
        executor = ThreadPoolExecutor(1, "depute-shell")
        running = asyncio.get_running_loop().run_in_executor(executor, self._run, command, stop)
        executor.shutdown(wait=False)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            stop.set()
            with suppress(ToolError):
                result = await asyncio.shield(running)
                if command.output_file and by_cause(result.discarded)[1]:
                    return replace(result, stopped=result.exit_code is None)
            raise

    async def aclose(self) -> None:
        await asyncio.to_thread(self._remove_folders)

    def _run(self, command: Command, stop: threading.Event) -> CommandResult:
        try:
            if self._sandbox.backend == "none":
                return self._run_unconfined(command, stop)
            return self._run_confined(command, stop)
        except (LaunchError, OSError, UnicodeError) as error:
            raise ToolError(f"The command could not be run: {error}") from error

    def _run_unconfined(self, command: Command, stop: threading.Event) -> CommandResult:
        confinement = self._confinement
        confinement.create_folders()
        environ = without_secrets(confinement, keep_credentials=command.network)
        launch = Launch(cwd=confinement.cwd, environ=environ | {"TMPDIR": str(confinement.tmp)})
        with self._output(command) as output:
            run_process(launch, command.text, output, _stopper(command, stop, None))
        return output.result()

    def _run_confined(self, command: Command, stop: threading.Event) -> CommandResult:
        try:
            return self._attempt(command, stop, scratch_layer=self._scratch_layer)
        except LaunchError:
            if not self._scratch_layer:
                raise
        # Some projects cannot lie under an overlay, such as one with another mount inside it.
        result = self._attempt(command, stop, scratch_layer=False)
        self._scratch_layer = False
        return result

    def _attempt(self, command: Command, stop: threading.Event, *, scratch_layer: bool) -> CommandResult:
        confinement = self._confinement
        folders, around = self._prepare()
        denied = existing(confinement.denied())
        writes = not (confinement.read_only or command.observes)
        may_write = writes or confinement.is_ordinary(network=command.network)
        seal = Seal() if may_write else self._seal(denied, around)
        mover = Mover(around.projects, confinement.state / "moved")
        owned = OwnedPaths(confinement.owned or (), scratch_layer=scratch_layer)
        tracked, marks, index = tracked_among(denied, around), None, None
        with self._output(command) as output, ExitStack() as stack:
            if tracked and writes:
                marks = Marks(around.git, around.git_dirs[0], confinement.state)
                stack.enter_context(marks.on(tracked, command.text))
            elif tracked:
                index = stack.enter_context(marked_copy(tracked, around, folders))
            inner = submodules_of(around.trees, around.projects, confinement.environ) if writes else ()
            repositories = Repositories([*around.trees, *inner], around.projects)
            guarded, watch = self._guards(repositories, command, mover, stack) if writes else ((), None)
            request = Request(
                network=command.network,
                scratch_layer=scratch_layer,
                observes=command.observes,
                denied=(*denied, *existing(seal.hidden)),
                unwritable=guarded,
                worktrees=other_worktrees(repositories.folders, around, folders, (*guarded, *denied)),
                index=index,
                owned=owned.mounted,
                lent=confinement.isolation.still_lent(around.root) if confinement.isolation else (),
                can_mount=self._sandbox.backend == "bubblewrap",
                alternates=seal.alternates,
            )
            if writes and not confinement.is_ordinary(network=command.network):
                request.worktrees.check_renames(command.text)
            policy = decide(confinement, around, folders, request)
            layers, launch = self._enforce(policy, request, folders, command)
            run_process(launch, command.text, output, _stopper(command, stop, watch))
            for layer in layers if writes else ():
                owned.bring_out(layer, (*confinement.unwritable(), *guarded, *denied))
            causes = Causes(command.text, output.text(), around.root)
            notes = [
                *causes.notes(guarded, denied, seal),
                *causes.of_worktrees(request.worktrees, lambda path: policy.access(path) is Access.HIDDEN),
                *(self._notes_for_a_writer(causes, guarded, denied, around) if writes else ()),
            ]
            for note in notes:
                output.write(os.fsencode(f"\n{note}\n"))
        swept = [
            path for layer in layers if not command.observes for path in layer.sweep(is_a_writers=writes)
        ]
        outcomes = [(path, f"moved to {new}") for new, path in mover.moved.items()]
        outcomes += [(path, TO_CHECK + STAYS) for path in (watch.staying if watch else ())]
        outcomes += [(around.root / name, TO_CHECK + STILL_MARKED) for name in (marks.stuck if marks else ())]
        if writes:
            outcomes += [(path, "git left it as it was") for path in causes.left_behind((*guarded, *denied))]
        name = around.name_of
        said = [kept_from(name(path), outcome) for path, outcome in outcomes]
        said += [left_behind(name(path), CHANGED_MEANWHILE) for path in owned.outdated]
        said += [left_behind(name(path), NOT_OWNED) if writes else name(path) for path in swept]
        return output.result(discarded=tuple(sorted(map(well_formed, said))))

    def _notes_for_a_writer(
        self, causes: Causes, guarded: tuple[Path, ...], denied: tuple[Path, ...], around: Surroundings
    ) -> Iterator[str]:
        if self._sandbox.confines_writers:
            return causes.of_stash((*guarded, *denied))
        return causes.of_landlock(denied, around.projects)

    def _guards(
        self, repositories: Repositories, command: Command, mover: Mover, stack: ExitStack
    ) -> tuple[tuple[Path, ...], Watch | None]:
        """For a writer: the paths that the back end guards, and a watch over those that it cannot."""
        confinement = self._confinement
        if confinement.is_ordinary(network=command.network):
            return (), None
        paths = [*confinement.unwritable(), *repositories.controls(), *command.irreplaceable]
        if not self._sandbox.confines_writers:
            return existing(paths), None
        stand_ins = stack.enter_context(standing_in(paths, repositories, command, confinement))
        # The watch comes first, so that a path that appears between the two is under one of them.
        watch = Watch(command, paths, stand_ins, repositories, mover, confinement.environ)
        stack.callback(watch.finish)
        return tuple(path for path in existing(paths) if path not in stand_ins.left_open), watch

    def _seal(self, denied: tuple[Path, ...], around: Surroundings) -> Seal:
        confinement = self._confinement
        if not (denied or confinement.denied_patterns):
            return Seal()
        stores = stores_with(denied, confinement.denied_patterns, around.repositories, confinement.environ)
        # A copy from a repository that commands cannot see would show it to them.
        visible = (
            *around.projects,
            *(confinement.isolation.objects.values() if confinement.isolation else ()),
        )
        seen = [each for each in stores if any(map(each.objects.is_relative_to, visible))]
        seen = [each for each in seen if not any(map(each.objects.is_relative_to, denied))]
        return sealer_in(self._sandbox.scratch_parent).seal(seen)

    def _enforce(
        self, policy: Policy, request: Request, folders: AgentFolders, command: Command
    ) -> tuple[list[ScratchLayer], Launch]:
        """With the layers over its projects. Those over lent folders are never swept."""
        match self._sandbox.backend:
            case "bubblewrap":
                layered = [policy.relocation.real(path) for path in policy.paths(Access.SCRATCH)]
                layers = [self._layer(path, folders, command) for path in layered if path not in request.lent]
                lent = [self._layer(path, folders) for path in layered if path in request.lent]
                shared = [*layers, *lent] if command.observes else lent if command.output_file else []
                return layers, bubblewrap.launch(
                    self._sandbox, policy, folders, [*layers, *lent], shared=shared
                )
            case "landlock":
                return [], landlock.launch(self._sandbox.landlock_abi, policy)
            case _:
                return [], seatbelt.launch(policy)

    def _output(self, command: Command) -> Output:
        return Output(command.output_limit, self._confinement.outputs, command.output_file)

    def _prepare(self) -> tuple[AgentFolders, Surroundings]:
        with self._first_use:
            if self._folders is None:
                self._folders = AgentFolders.create(self._sandbox.scratch_parent)
                self._hold = leftovers.hold(self._folders.top)
            if self._surroundings is None:
                self._confinement.create_folders()
                surroundings = survey(self._confinement)
                self._folders.furnish_home(surroundings.home_links, surroundings.git_settings)
                self._surroundings = surroundings
            return self._folders, self._surroundings.with_git_as_it_is(self._confinement.environ)

    def _layer(self, lower: Path, folders: AgentFolders, command: Command | None = None) -> ScratchLayer:
        with self._first_use:
            # A layer cannot be mounted twice, and other commands run beside one in the background.
            if command and command.output_file:
                return ScratchLayer(lower, folders.new_folder(), self._confinement.environ)
            if lower not in self._layers:
                self._layers[lower] = ScratchLayer(lower, folders.new_folder(), self._confinement.environ)
            return self._layers[lower]

    def _remove_folders(self) -> None:
        if self._folders and self._surroundings and not self._confinement.read_only:
            release_branches(self._surroundings, self._folders)
        remove_tree(self._confinement.tmp)
        if self._folders:
            remove_tree(self._folders.top)
        if self._hold:
            self._hold.close()
        self._folders = self._hold = self._surroundings = None
        self._layers.clear()


def _stopper(command: Command, stop: threading.Event, watch: Watch | None) -> Callable[[], bool]:
    deadline = time.monotonic() + command.timeout

    def must_stop() -> bool:
        if watch:
            watch.check()
        return stop.is_set() or time.monotonic() > deadline

    return must_stop
