"""From the submitter's setup to a charter. What cannot go to a worker is refused here."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import asdict

from depute.cluster.papers import Charter, SentAgent, SentRule, names_folder
from depute.cluster.preferences import preferences_of
from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.rules import PlacedRule
from depute.hooks.hook import GUARD
from depute.runtime.options import Options
from depute.runtime.setup import Setup

_SENT = (
    "model",
    "fallback_model",
    "effort",
    "permission_mode",
    "default_mode",
    "max_turns",
    "no_project_hooks",
    "append_subagent_system_prompt",
)
_FOR_WORKERS = {
    "add_dirs": "--add-dir",
    "plugin_dirs": "--plugin-dir",
    "mcp_config": "--mcp-config",
    "strict_mcp_config": "--strict-mcp-config",
    "permission_prompt_tool": "--permission-prompt-tool",
}
_NOT_ON_A_CLUSTER = (
    *("approve", "attendant", "stage", "config_dir", "work_dir", "fork_session"),
    *("bare", "setting_sources", "system_prompt", "append_system_prompt"),
)


def check_options(options: Options) -> None:
    for name, flag in _FOR_WORKERS.items():
        if options.get(name):
            raise UsageError(f"{flag} is about one machine. Give it to `depute worker` instead.")
    for name in _NOT_ON_A_CLUSTER:
        if options.get(name) not in (None, False):
            raise UsageError(f"A run on a cluster cannot have {name}.")
    check_model(options.get("model"))


def check_model(model: object) -> str | None:
    if not isinstance(model, str | None):
        raise UsageError("A model that a program made cannot go to a worker. Give a model's name.")
    return model


def draw_charter(setup: Setup) -> Charter:
    """Raises `UsageError`."""
    _check_guards(setup)
    places, options = setup.places, {name: value for name, value in setup.options.items() if name in _SENT}
    if not setup.vetter.runs_the_projects:  # A worker's own hooks are not the submitter's to switch off.
        options["no_project_hooks"] = True
    usable = (
        each for each in setup.roster.definitions if each.state == "active" and each.scope != "built-in"
    )
    return Charter(
        root=str(places.root),
        home=str(places.home),
        subfolder=str(places.cwd.relative_to(places.root)),
        origin=str(places.root),
        is_trusted=setup.trusted,
        agents=tuple(
            SentAgent(
                fields=fields_of(each.agent),
                is_trusted=setup.trusts(each.scope),
                path=str(each.path) if each.path else None,
                problems=each.problems,
                is_manual=each.is_manual,
            )
            for each in usable
            if each.agent
        ),
        allow=_sent(setup.rules.allow),
        ask=_sent(setup.rules.ask),
        deny=_sent(setup.rules.deny),
        pool=None if setup.pool is None else _sent(setup.pool),
        mode=setup.claude.mode,
        writable=setup.settings.writable,
        limits=asdict(setup.settings.limits),
        subagent_turns=setup.subagent_turns,
        model=setup.environ.get("DEPUTE_MODEL", "").strip() or setup.settings.model,
        options={name: value for name, value in options.items() if value is not None},
        preferences=preferences_of(setup),
    )


def fields_of(agent: Agent) -> dict[str, object]:
    if functions := [each.__name__ for each in agent.tools or () if callable(each)]:
        raise UsageError(
            f"{agent.name} has Python functions as tools, which no worker has: {', '.join(functions)}."
        )
    return dict(msgspec.json.decode(msgspec.json.encode(asdict(agent), enc_hook=repr)))


def _sent(rules: Iterable[PlacedRule]) -> tuple[SentRule, ...]:
    return tuple(
        SentRule(each.rule.tool, each.rule.specifier, each.source, str(each.anchor)) for each in rules
    )


def _check_guards(setup: Setup) -> None:
    """The project's go with its snapshot, and an organisation sets up its own workers."""
    if setup.hooks.refusal:
        raise UsageError(setup.hooks.refusal)
    along = tuple(f"{each.source}:" for each in setup.claude.layers if each.scope in ("project", "managed"))
    for hook in setup.hooks.hooks.all:
        if hook.event == GUARD and not hook.place.startswith(along):
            raise UsageError(
                f"Workers would not run {hook}. Move it to the project's .claude/settings.json, "
                "or pass --no-hooks to go without that guard."
            )
        if hook.event == GUARD and names_folder(str(hook.handler), str(setup.places.root)):
            raise UsageError(
                f"{hook} names this project's folder, which differs on a worker. Write $CLAUDE_PROJECT_DIR."
            )
