"""Everything that a runtime reads from the machine once, before any agent starts."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from depute.context.handbook import Handbook
from depute.context.shelf import Shelf
from depute.core.agent import MODES, Agent
from depute.core.errors import UsageError, did_you_mean
from depute.core.layers import Layer
from depute.core.model import Effort
from depute.core.places import Places
from depute.core.plugin import Plugin
from depute.core.rules import EDITING_TOOLS, READING_TOOLS, PlacedRule, Rule, Rules
from depute.core.settings import Limits, Settings
from depute.core.withholding import withhold
from depute.definitions.roster import Library, Roster
from depute.mcp.config import ServerList, load_servers
from depute.plugins.loading import load_plugins
from depute.runtime import variables
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.runtime.vetting import Vetted, Vetter
from depute.settings.claude import ClaudeSettings, load_claude_settings
from depute.settings.config import load_settings
from depute.settings.layers import SOURCES
from depute.settings.rule_lists import place_rules
from depute.settings.trust import is_trusted

if TYPE_CHECKING:
    from depute.runtime.host import Host
    from depute.runtime.stage import Stage
    from depute.tools.function import FunctionTool

_LIST_OPTIONS = (
    "add_dirs",
    "plugin_dirs",
    "mcp_config",
    "tools",
    "allowed_tools",
    "disallowed_tools",
    "setting_sources",
    "withhold",
)
_LIMIT_OPTIONS = ("max_turns", "max_budget_usd", "max_tokens", "timeout", "concurrency")
_LIMIT_VARIABLES = {
    "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": "concurrency",
    "CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH": "max_depth",
}


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    options: Options
    environ: Mapping[str, str]
    places: Places
    """Where agents work."""
    users: Places
    """Where the user began the run."""
    trusted: bool
    settings: Settings
    claude: ClaudeSettings
    rules: Rules
    pool: tuple[PlacedRule, ...] | None
    """From `--tools`: no agent has more than these."""
    library: Library
    roster: Roster
    """As it was at the start."""
    handbook: Handbook
    shelf: Shelf
    plugins: Sequence[Plugin]
    servers: ServerList
    vetter: Vetter
    hooks: Vetted
    """Of settings and plugins."""
    subagent_turns: int
    """`max_turns` as an option is for top agents, as in Claude Code."""
    notices: tuple[str, ...]
    lent: tuple[Path, ...] = ()
    """When agents work away from the project, the folders there that they may still read."""
    source: Places | None = None
    """With `work_dir`, where the configuration was read."""
    shared_tools: "list[FunctionTool]" = []
    """Those that the program has given every agent since the run opened."""

    @property
    def stage(self) -> "Stage | None":
        return self.options.get("stage")

    @property
    def host(self) -> "Host | None":
        return self.options.get("host")

    @property
    def project(self) -> Places:
        """Where the configuration is, which is `places` except on a stage or with `work_dir`."""
        return self.stage.setup.places if self.stage else self.source or self.places

    @property
    def footing(self) -> object:
        """All that connections to models, servers and hooks are made from."""
        models, servers = self.claude.available_models, self.servers.configs
        return self.trusted, self.environ, self.places, self.settings, models, servers

    @property
    def heeds_local_rules(self) -> bool:
        """Whether an allow rule in the root's `settings.local.json` counts in runs like this one."""
        options, sources = self.options, self.options.get("setting_sources")
        is_users_folder = self.places.root / ".claude" == self.places.claude
        is_read = (sources is None or "local" in sources) and not is_users_folder
        is_apart = options.get("bare") or options.get("work_dir") or self.stage
        return self.trusted and is_read and not (is_apart or self.claude.only_managed_rules_allow)

    @property
    def unpriced_tokens(self) -> int:
        return self.options.get("max_tokens") or self.settings.limits.unpriced_tokens

    @property
    def launch_folder(self) -> Path:
        """Where hooks and servers start. In a stranger's folder, `python -c` or `npx` would run its code."""
        return self.project.cwd if self.trusted else self.places.state / "empty"

    def make_launch_folder(self) -> Path:
        self.launch_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.launch_folder

    def hook_folder(self, places: Places) -> Path | None:
        """Where the hooks of an agent that works away from the project start."""
        if self.stage:
            return places.cwd if self.stage.trusted and self.trusted else places.state
        return places.cwd if places.checkout and self.trusted and not self.source else None

    def trusts(self, scope: str | None) -> bool:
        """Whether an agent that was found there may loosen anything."""
        return self.trusted or scope != "project"

    def granted(self, allow: Sequence[PlacedRule]) -> tuple[PlacedRule, ...]:
        """With `work_dir`, a stranger's words steer the agents.

        A file's `Bash(npm test:*)` would lend them the user's credentials, and a bare `Write` every folder.
        """
        if not self.options.get("work_dir"):
            return tuple(allow)
        kept = (each for each in allow if each.source == "--allowedTools" or not each.rule.names("Bash"))
        return tuple(
            msgspec.structs.replace(each, rule=Rule(each.rule.tool, each.rule.specifier or "./**"))
            if each.rule.tool in READING_TOOLS + EDITING_TOOLS
            else each
            for each in kept
        )

    def switch(self, variable: str) -> bool | None:
        """None when the variable is not set."""
        return variables.switch(self.environ, variable)


def load_setup(options: Options, beneath: Sequence[Layer] = (), on_trust: str = "") -> Setup:
    """For a worker, `beneath` are the submitter's settings, and `on_trust` replaces the usual advice."""
    _check_options(options)
    withhold(options.get("withhold") or ())
    users = places = find_places(options.get("cwd"), options.get("add_dirs") or ())
    if folder := options.get("config_dir"):
        places = find_places(folder, users.extra_dirs)
    trusted = bool(options.get("trust")) or is_trusted(users)
    setup = _read_setup(options, places, users, beneath, on_trust, trusted=trusted)
    if not options.get("work_dir"):
        return setup
    from depute.runtime.visiting import visiting

    return visiting(setup)


def _read_setup(
    options: Options, places: Places, users: Places, beneath: Sequence[Layer], on_trust: str, *, trusted: bool
) -> Setup:
    settings, left_out = load_settings(places, trusted=trusted)
    sources = SOURCES if (chosen := options.get("setting_sources")) is None else chosen
    claude = load_claude_settings(
        places, as_flag(options.get("settings")), sources, trusted=trusted, beneath=beneath
    )
    environ, agents = {**os.environ, **claude.env}, options.get("agents")
    sources, switches = ((), []) if options.get("bare") else (sources, claude.layers)
    plugins = load_plugins(places, switches, options.get("plugin_dirs") or (), user="user" in sources)
    servers = load_servers(
        places,
        claude.layers,
        plugins.plugins,
        [as_flag(each) or "" for each in options.get("mcp_config") or ()],
        environ,
        trusted=trusted,
        sources=sources,
        strict=bool(options.get("strict_mcp_config")),
    )
    _check_prompt_tool(options.get("permission_prompt_tool"), servers)
    # A folder from settings can be worked in, but brings no agents or skills.
    given = agents if isinstance(agents, list | tuple) else as_flag(agents)
    library = Library(
        places,
        given,
        sources,
        plugins.plugins,
        trusted=trusted,
        limits=settings.limits,
        switched_off=partial(variables.is_switched_off, environ),
    )
    notices = [*plugins.notices, *servers.notices, *claude.notices, *variables.notices(environ)]
    notices += () if options.get("permission_mode") else claude.refused_modes
    if left_out := [*left_out, *claude.left_out, *plugins.left_out, *servers.left_out]:
        advice = on_trust or "See `depute trust`."
        notices.append(f"This folder is not trusted, so depute left out {'; '.join(left_out)}. {advice}")
    vetter, pool = Vetter.of(options, claude), options.get("tools")
    return Setup(
        options=options,
        environ=environ,
        users=users,
        library=library,
        roster=library.scan(),
        handbook=Handbook(places, sources, claude.excluded_instructions, trusted=trusted),
        shelf=Shelf(places, sources, plugins.plugins, trusted=trusted),
        plugins=plugins.plugins,
        servers=servers,
        vetter=vetter,
        hooks=vetter.vet_files(claude.layers, plugins, places.root, trusted=trusted),
        places=msgspec.structs.replace(places, extra_dirs=(*places.extra_dirs, *claude.extra_dirs)),
        trusted=trusted,
        settings=msgspec.structs.replace(settings, limits=_limits(settings.limits, options, environ)),
        claude=claude,
        rules=claude.rules + _rules_in_flags(options, claude, places),
        pool=None
        if pool in (None, ["default"], ("default",))
        else _flag_rules(pool, "--tools", places, restricts=False),
        subagent_turns=settings.limits.max_turns,
        notices=tuple(notices),
    )


def _check_prompt_tool(tool: str | None, servers: ServerList) -> None:
    if tool is not None and not any(tool.startswith(f"{each.prefix}__") for each in servers.configs.values()):
        raise UsageError(f"--permission-prompt-tool: {tool!r} is no mcp__server__tool of a server in use.")


def _rules_in_flags(options: Options, claude: ClaudeSettings, places: Places) -> Rules:
    if options.get("allowed_tools") and claude.only_managed_rules_allow:
        raise UsageError(
            "Your organisation's settings allow only their own allow rules. Drop --allowedTools."
        )
    return Rules(
        allow=_flag_rules(options.get("allowed_tools"), "--allowedTools", places, restricts=False),
        deny=_flag_rules(options.get("disallowed_tools"), "--disallowedTools", places, restricts=True),
    )


def as_flag(value: Any) -> str | None:
    """A dict or a path, as the command line would give it."""
    if isinstance(value, Mapping):
        return json.dumps(dict(value))
    return None if value is None else os.fspath(value)


def _check_options(options: Options) -> None:
    for name in options.keys() - Options.__annotations__:
        raise UsageError(f"There is no option {name!r}.{did_you_mean(name, Options.__annotations__)}")
    for name in _LIST_OPTIONS:
        if isinstance(value := options.get(name), str | os.PathLike | Mapping):
            raise UsageError(
                f"Give {name} as a list, not as one {'string' if isinstance(value, str) else 'value'}."
            )
    if options.get("cluster") is None and (options.get("store") or options.get("queue")):
        raise UsageError("--store and --queue need --cluster, the address of a Temporal server.")
    if options.get("config_dir") and not options.get("work_dir"):
        raise UsageError("config_dir needs work_dir, the folder in which agents are to work.")
    if options.get("work_dir") and options.get("permission_mode") == "bypassPermissions":
        raise UsageError("bypassPermissions would let a stranger's code out of the sandbox. Drop it.")
    agents = options.get("agents")
    if isinstance(agents, list | tuple) and not all(isinstance(each, Agent) for each in agents):
        raise UsageError("Give agents as JSON, a file, a dict, or a list of depute.Agent.")
    for source in options.get("setting_sources") or ():
        check_choice("A source of settings", source, SOURCES)
    check_choice("permission_mode", options.get("permission_mode"), MODES)
    check_choice("default_mode", options.get("default_mode"), MODES[:-1])
    check_choice("isolation", options.get("isolation"), ["worktree"])
    check_choice("effort", options.get("effort"), get_args(Effort))


def check_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"{name} is one of {', '.join(choices)}, not {value!r}.")


def _flag_rules(
    entries: Sequence[str] | None, flag: str, places: Places, *, restricts: bool
) -> tuple[PlacedRule, ...]:
    try:
        return place_rules(entries or (), flag, places.root, restricts=restricts)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}.") from None


def _limits(limits: Limits, options: Options, environ: Mapping[str, str]) -> Limits:
    given = {name: value for name, value in options.items() if name in _LIMIT_OPTIONS and value is not None}
    for variable, name in _LIMIT_VARIABLES.items():
        if value := environ.get(variable, "").strip():
            if not value.isdecimal() or not int(value):
                raise UsageError(f"{variable} must be a whole number above 0, not {value!r}.")
            given.setdefault(name, int(value))
    try:
        return msgspec.convert(msgspec.structs.asdict(limits) | given, Limits)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        raise UsageError(f"{name.rstrip('`')}: {problem}.") from None
