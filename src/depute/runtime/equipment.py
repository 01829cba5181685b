"""The workspace and tools that a blueprint calls for."""

from functools import partial
from operator import methodcaller

from depute.core.events import Recorder
from depute.core.tools import Tool
from depute.delegation.crew import Crew
from depute.delegation.dealings import Dealings
from depute.delegation.jobs import Jobs
from depute.delegation.tools import DELEGATING, SearchAgents
from depute.journal.texts import keep
from depute.loop.calls import Toolbox
from depute.loop.secrets import Secrets
from depute.permissions.gate import PolicyGate
from depute.runtime.blueprint import Blueprint
from depute.runtime.services import Services
from depute.tools import BUILT_IN
from depute.tools.parameters import BoundTool
from depute.workspace.files import LocalFiles
from depute.workspace.sandbox import Sandbox
from depute.workspace.search import Searcher
from depute.workspace.shell import AgentShell, Confinement
from depute.workspace.workspace import LocalWorkspace

_NO_SHELL = Sandbox("none", scratch_layer=False, summary="", advice=())


class Equipment:
    def __init__(
        self, blueprint: Blueprint, services: Services, dealings: Dealings, recorder: Recorder, agent_id: str
    ) -> None:
        setup, access, policy = services.setup, blueprint.access, blueprint.policy
        self._blueprint = blueprint
        self._recorder = recorder
        ask = services.ask if setup.options.get("approve") else None
        self._gate = PolicyGate(policy, " > ".join(access.imposed.lineage), ask, agent_id)
        self._secrets = Secrets(setup.environ.get(name, "") for name in services.providers.key_variables)
        self.jobs = Jobs(dealings, recorder, policy.terms.outputs, self._secrets.hide, services.jobs)
        self._workspace = LocalWorkspace(
            read_only=access.read_only,
            files=LocalFiles(setup.places),
            shell=AgentShell(blueprint.sandbox or _NO_SHELL, self._confinement(services), services.observers),
            jobs=self.jobs,
            searcher=Searcher(setup.places, setup.environ, policy.hides_from_search, services.searches),
        )

    def _confinement(self, services: Services) -> Confinement:
        setup, terms = services.setup, self._blueprint.policy.terms
        return Confinement(
            root=setup.places.root,
            cwd=setup.places.cwd,
            extra_dirs=setup.places.extra_dirs,
            read_only=terms.read_only,
            tmp=terms.tmp,
            outputs=terms.outputs,
            handover=terms.handover,
            private=(setup.places.state, setup.places.config),
            denied=self._gate.unreadable_paths,
            unwritable=self._gate.unwritable_paths,
            key_variables=services.providers.key_variables,
            environ=setup.environ,
            settings=setup.settings.sandbox,
        )

    def toolbox(self, crew: Crew) -> Toolbox:
        access = self._blueprint.access
        on_workspace, on_crew = methodcaller("action", self._workspace), methodcaller("action", crew)
        tools: list[Tool] = [
            BoundTool(BUILT_IN[name], on_workspace)
            if name in BUILT_IN
            else BoundTool(DELEGATING[name], on_crew)
            for name in access.built_in
        ]
        tools += [*access.functions, *([BoundTool(SearchAgents, on_crew)] if crew.directory else [])]
        keep_output = partial(keep, self._blueprint.policy.terms.outputs)
        return Toolbox(tools, self._gate, keep_output, self._recorder, self._secrets, access.withheld)

    async def aclose(self) -> None:
        await self.jobs.stop()
        if self._blueprint.sandbox:
            await self._workspace.shell.aclose()
