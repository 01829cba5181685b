"""The workspace and toolbox that a blueprint calls for."""

from depute.core.events import Recorder
from depute.core.tools import Tool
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


def equip(blueprint: Blueprint, services: Services, recorder: Recorder) -> tuple[LocalWorkspace, Toolbox]:
    setup, access, terms = services.setup, blueprint.access, blueprint.policy.terms
    places = setup.places
    gate = PolicyGate(
        blueprint.policy, blueprint.agent.name, services.ask if setup.options.get("approve") else None
    )
    confinement = Confinement(
        root=places.root,
        cwd=places.cwd,
        extra_dirs=places.extra_dirs,
        read_only=access.read_only,
        tmp=terms.tmp,
        outputs=terms.outputs,
        private=(places.state, places.config),
        denied=gate.unreadable_paths,
        unwritable=gate.unwritable_paths,
        key_variables=services.providers.key_variables,
        environ=setup.environ,
        settings=setup.settings.sandbox,
    )
    workspace = LocalWorkspace(
        LocalFiles(places),
        Searcher(places, setup.environ, blueprint.policy.hides_from_search),
        AgentShell(blueprint.sandbox or _NO_SHELL, confinement),
        terms.outputs,
        read_only=access.read_only,
    )
    secrets = Secrets(setup.environ.get(name, "") for name in services.providers.key_variables)
    tools: list[Tool] = [BoundTool(BUILT_IN[name], workspace) for name in access.built_in]
    return workspace, Toolbox([*tools, *access.functions], gate, workspace.keep, recorder, secrets)
