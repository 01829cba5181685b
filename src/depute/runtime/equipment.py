"""The gate, hooks, workspace and tools that a blueprint calls for."""

from collections.abc import Collection
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

from depute.core.events import Notice, Recorder
from depute.core.model import Model
from depute.core.shell import Shell
from depute.core.text import BYTES_PER_TOKEN, well_formed
from depute.core.tools import Tool
from depute.delegation.crew import Crew
from depute.delegation.jobs import Jobs
from depute.delegation.node import Node
from depute.delegation.tools import DELEGATING, SearchAgents
from depute.hooks.caller import HookCaller
from depute.hooks.runner import Patron
from depute.hooks.transcript import Transcript
from depute.journal.texts import keep
from depute.loop.calls import Toolbox
from depute.loop.passage import Passage
from depute.loop.secrets import Secrets
from depute.loop.stock import Stock
from depute.permissions.gate import PolicyGate
from depute.permissions.terms import Terms
from depute.runtime.afterword import Afterword
from depute.runtime.applying import TaskApply
from depute.runtime.blueprint import Blueprint
from depute.runtime.confining import confinement_under
from depute.runtime.counsel import Counsel
from depute.runtime.recorder import State
from depute.runtime.services import Services
from depute.runtime.skill_desk import Skills
from depute.tools import BUILT_IN
from depute.tools.parameters import BoundTool
from depute.workspace.files import LocalFiles
from depute.workspace.sandbox import Sandbox
from depute.workspace.search import Searcher
from depute.workspace.shell import AgentShell
from depute.workspace.storing import store
from depute.workspace.web import AgentWeb
from depute.workspace.workspace import LocalWorkspace

if TYPE_CHECKING:
    from depute.runtime.premises import Premises

_NO_SHELL = Sandbox("none", scratch_layer=False, summary="", advice=())


class Equipment:
    def __init__(
        self,
        blueprint: Blueprint,
        services: Services,
        node: Node,
        state: State,
        recorder: Recorder,
        premises: "Premises | None",
        no_undo: Collection[Path] | None,
    ) -> None:
        """`no_undo` has the folders that get no snapshots. It is None if no command can write."""
        setup, access, places = services.setup, blueprint.access, blueprint.policy.terms.places
        self._agent_id = node.id
        self._premises = premises
        self._blueprint = blueprint
        self._services = services
        self._state = state
        self._recorder = recorder
        self._secrets = Secrets(setup.environ.get(name, "") for name in services.key_variables)
        # No part refers back to this object, so an agent's conversation is freed as soon as it ends.
        self._notify = partial(_notify_once, recorder, self._secrets, set())
        self.counsel = Counsel(services, node.id)
        if blueprint.kit:
            blueprint.kit.tell = self._notify
        self.hooks = HookCaller(
            hooks=blueprint.hooks,
            runner=services.hooks,
            places=places,
            transcript=Transcript(
                blueprint.policy.terms.outputs / "transcript.jsonl", lambda: state.conversation.messages
            ),
            common=self._told_to_hooks(node),
            patron=Patron(
                judge=self.counsel.judge,
                hide_keys=self._secrets.hide,
                notify_later=services.notify,
                cwd=setup.hook_folder(places),
            ),
            notify=self._notify,
            halt=node.halt,
        )
        # A skill can put another policy in the gate, so everything asks the gate for it.
        self._gate = gate = PolicyGate(
            policy=blueprint.policy,
            guards=self.hooks,
            agent=" > ".join(access.imposed.lineage),
            agent_id=node.id,
            ask=services.ask if services.can_ask else None,
            offers_rules=bool(setup.options.get("attendant")) and setup.heeds_local_rules,
        )
        self.skills = Skills(services=services, order=blueprint.order, gate=gate, hooks=self.hooks)
        self.jobs = Jobs(
            state.dealings, recorder, gate.policy.terms.outputs, self._secrets.hide, services.jobs
        )
        confinement = confinement_under(
            lambda: gate.policy, premises.isolation if premises else None, services
        )
        self._shell = AgentShell(blueprint.sandbox or _NO_SHELL, confinement, services.observers)
        self._workspace = LocalWorkspace(
            read_only=access.read_only,
            files=LocalFiles(
                places, partial(_store_file, blueprint.policy.terms, services, premises, node.id)
            ),
            shell=self._shell if no_undo is None else self._recorded(no_undo),
            jobs=self.jobs,
            searcher=Searcher(
                places,
                setup.environ,
                lambda path: gate.policy.hides_from_search(path),
                services.searches,
            ),
            web=AgentWeb(
                services.web,
                is_named=lambda url: gate.policy.names_host(url),
                ask_provider=self.counsel.search,
            ),
        )

    def _recorded(self, no_undo: Collection[Path]) -> Shell:
        from depute.runtime.recorded_shell import RecordedShell

        terms = self._blueprint.policy.terms
        return RecordedShell(
            shell=self._shell,
            keeper=self._services.keeper,
            agent_id=self._agent_id,
            trees=[each for each in terms.places.trees if each not in no_undo],
            owned=terms.owned if terms.sandboxed else None,
            changed_by=self._blueprint.policy.changed_by,
            holds_observers=terms.sandboxed,
            notify=self._notify,
            tidy=self._premises.make_safe if self._premises else lambda: None,
        )

    def _told_to_hooks(self, node: Node) -> dict[str, Any]:
        blueprint, run = self._blueprint, self._services.run
        told = {
            "session_id": run.id,
            "cwd": str(blueprint.policy.terms.places.cwd),
            "permission_mode": blueprint.access.mode,
            "effort": blueprint.order.effort and {"level": blueprint.order.effort},
            "agent_id": None if blueprint.order.role == "main" else node.id,
            "agent_type": None if blueprint.agent.name == "main" else blueprint.agent.name,
        }
        return {name: value for name, value in told.items() if value}

    def toolbox(self, crew: Crew, model: Model) -> Toolbox:
        blueprint, access = self._blueprint, self._blueprint.access
        tools = [*(self._built_in(name, crew) for name in access.built_in), *access.functions]
        tools += [BoundTool(SearchAgents, methodcaller("action", crew))] if crew.directory else []
        applying = methodcaller("action", crew, self._services, blueprint.policy.terms.places)
        tools += [BoundTool(TaskApply, applying)] if access.may_apply else []
        afterword = Afterword(
            gate=self._gate,
            hooks=self.hooks,
            handbook=self._services.setup.handbook,
            conversation=self._state.conversation,
            known=blueprint.knowledge.files,
            most_bytes=min(model.info.result_tokens, model.info.window // 8) * BYTES_PER_TOKEN,
        )
        stock = Stock(tools, blueprint.kit.find if blueprint.kit else lambda _: None, access.withheld)
        return Toolbox(
            passage=Passage(stock=stock, gate=self._gate, review=afterword.review),
            keep=partial(keep, blueprint.policy.terms.outputs),
            recorder=self._recorder,
            secrets=self._secrets,
            sees_images=model.info.sees_images,
        )

    def _built_in(self, name: str, crew: Crew) -> Tool:
        if name in BUILT_IN:
            return BoundTool(BUILT_IN[name], methodcaller("action", self._workspace))
        if name in DELEGATING:
            return BoundTool(DELEGATING[name], methodcaller("action", crew))
        return self.skills.tool(crew, by_user=False)

    async def aclose(self) -> None:
        await self.jobs.stop()
        if self._blueprint.sandbox:
            await self._shell.aclose()


def _notify_once(recorder: Recorder, secrets: Secrets, noted: set[str], text: str) -> None:
    if text not in noted:
        noted.add(text)
        recorder.emit(Notice(secrets.hide(well_formed(text))))


def _store_file(
    terms: Terms, services: Services, premises: "Premises | None", agent_id: str, path: Path, text: str
) -> None:
    if premises:
        premises.check_not_lent(path)
    if path.is_relative_to(terms.tmp):
        store(path, text)
    else:
        services.keeper.store_file(agent_id, terms.places.trees, path, text)
