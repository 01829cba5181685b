"""Codex: `.codex/agents/*.toml`. Such a file may hold any key of Codex's configuration."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, Literal

from depute.core.model import Effort
from depute.core.steps import Step
from depute.definitions import values
from depute.definitions.foreign.draft import Draft
from depute.definitions.foreign.models import take_model
from depute.definitions.foreign.servers import Server, take_names, take_servers

_SANDBOX = values.one_of(Literal["read-only", "workspace-write", "danger-full-access"])
_APPROVAL = values.one_of(Literal["untrusted", "on-failure", "on-request", "never"])
_SEARCH = values.one_of(Literal["disabled", "cached", "indexed", "live"], false="disabled", true="live")
_EFFORT = values.one_of(Effort, none="low", minimal="low")
_TOP_RESTRICTIONS = frozenset({"sandbox_mode", "approval_policy", "default_permissions"})
_WEB = ("WebSearch", "WebFetch")
# Codex reads and searches files through its shell, so without one it has neither.
_SWITCHED_OFF = {
    "shell_tool": ("Bash", "Read", "Grep", "Glob"),
    **dict.fromkeys(("multi_agent", "collab"), ("Agent",)),
    **dict.fromkeys(("web_search", "web_search_request", "web_search_cached"), _WEB),
}
_IMAGES = ("png", "jpg", "jpeg", "gif", "webp")
_PROFILES = {":read-only": "read-only", ":workspace": "workspace-write"}


def read_codex(draft: Draft) -> None:
    draft.identify()
    _report_buried(draft)
    prompt = draft.take("developer_instructions", values.prose)
    draft.prompt = prompt or ""
    if prompt is None and not draft.problems:
        draft.report("bad-value", "error", 1, "There is no `developer_instructions`, which is the prompt.")
    take_model(draft)
    draft.carry("model_reasoning_effort", "effort", _EFFORT)
    _take_sandbox(draft)
    _take_approval(draft)
    _take_switches(draft)
    for name in draft.take("skills", _disabled_skills, restricts=True) or ():
        draft.tools.series["Skill"].append(Step("deny", name))
    take_servers(draft, "mcp_servers", _server, adds=True)
    draft.take_hooks(values.mapping)
    draft.pass_over("nickname_candidates", "model_verbosity", "model_reasoning_summary", "personality")


def _report_buried(draft: Draft) -> None:
    """In TOML, a line that is added at the end of a file belongs to the last table."""
    at_top = {each.key for each in draft.entries}
    for table in draft.entries:
        for key in sorted(_TOP_RESTRICTIONS.intersection(_keys_within(table.value)) - at_top):
            message = f"`{key}` restricts nothing under `{table.key}`. Put it above the first table."
            draft.report("buried-restriction", "error", draft.lines.find(table.line, key), message)


def _keys_within(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(each := pending.pop(), dict):
            yield from each
            pending += each.values()
        elif isinstance(each, list):
            pending += each


def _take_sandbox(draft: Draft) -> None:
    mode, line = draft.take("sandbox_mode", _SANDBOX, restricts=True), draft.line("sandbox_mode")
    details = draft.take("sandbox_workspace_write", values.mapping) or {}
    profile = draft.take("default_permissions", values.word, restricts=True)
    draft.take("permissions", values.mapping, restricts=True)  # Profiles, which bind only once chosen.
    modes = {mode, _PROFILES.get(profile or "")}
    if profile and profile not in (*_PROFILES, ":danger-full-access"):
        modes.add("read-only")
        draft.ask_always(draft.line("default_permissions"), f"the permission profile {profile!r}")
    if draft.take("profile", values.word, restricts=True):
        modes.add("read-only")
        draft.stricter(draft.line("profile"), "a profile of Codex's configuration", "the agent is read-only")
    if "read-only" in modes:
        draft.set("readOnly", True, line)
    if "read-only" in modes or ("workspace-write" in modes and details.get("network_access") is not True):
        draft.tools.removed.append("WebFetch")
    if mode == "danger-full-access":
        draft.report("not-applied", "info", line, "A file cannot lift the sandbox, so this has no effect.")


def _take_approval(draft: Draft) -> None:
    """The other policies say when a command may leave the sandbox, which here always needs approval."""
    policy = draft.take("approval_policy", _approval, restricts=True)
    if policy == "untrusted":
        draft.tools.asks |= {"Bash", "Edit"}
    if draft.take("shell_environment_policy", values.mapping, restricts=True):
        draft.tools.asks.add("Bash")
        line = draft.line("shell_environment_policy")
        draft.stricter(line, "`shell_environment_policy`", "every command needs approval")


def _approval(value: Any) -> str | None:
    return None if isinstance(value, dict) else _APPROVAL(value)


def _take_switches(draft: Draft) -> None:
    tools = draft.tools
    search = draft.take("web_search", _SEARCH, restricts=True)
    tools.removed += {None: (), "live": (), "disabled": _WEB}.get(search, ("WebFetch",))
    if "enabled" in (draft.take("agents", _switched_off, restricts=True) or ()):
        tools.removed.append("Agent")
    for table in ("features", "tools"):
        for name in draft.take(table, _switched_off, restricts=True) or ():
            tools.removed += _SWITCHED_OFF.get(name, ())
            if name == "view_image":
                tools.series["Read"] += (Step("deny", f"*.{each}") for each in _IMAGES)
            elif name == "allowed_domains":
                tools.removed += _WEB
                draft.stricter(draft.line(table, name), "`allowed_domains`", "the agent has no web tools")


def _switched_off(value: Any) -> list[str]:
    if not isinstance(value, dict):
        raise ValueError("a table of switches")
    off = []
    for written, switch in value.items():
        name = written.lower().replace("-", "_")
        details = switch if isinstance(switch, dict) else {"enabled": switch}
        state = details.get("enabled", True)
        if name in (*_SWITCHED_OFF, "view_image", "enabled") and not isinstance(state, bool):
            raise ValueError(f"a table whose `{written}` is true or false")
        off += [name] * (state is False) + ["allowed_domains"] * ("allowed_domains" in details)
    return off


def _disabled_skills(value: Any) -> list[str]:
    table = values.mapping(value)
    entries = table.get("config", [])
    if not isinstance(entries, list):
        raise ValueError("a table whose `config` is a list")
    off = (each for each in map(values.mapping, entries) if not values.flag(each.get("enabled", True)))
    paths = (PurePath(values.word(each.get("name") or each.get("path"))) for each in off)
    names = [path.parent.name if path.name == "SKILL.md" else path.name for path in paths]
    return [name or "*" for name in names] + ["*"] * (table.get("include_instructions") is False)


def _server(entry: dict[str, Any]) -> Server:
    only, without = take_names(entry, "enabled_tools"), take_names(entry, "disabled_tools")
    each_tool = map(values.mapping, values.mapping(entry.pop("tools", {})).values())
    modes = [
        entry.pop("default_tools_approval_mode", None),
        *(each.get("approval_mode") for each in each_tool),
    ]
    is_off = not values.flag(entry.pop("enabled", True))
    from_variables = values.mapping(entry.pop("env_http_headers", {}))
    headers = values.mapping(entry.pop("http_headers", {}))
    headers = headers | {name: f"${{{variable}}}" for name, variable in from_variables.items()}
    if variable := entry.pop("bearer_token_env_var", None):
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    if passed := take_names(entry, "env_vars"):
        entry["env"] = {name: f"${{{name}}}" for name in passed} | values.mapping(entry.get("env", {}))
    if limit := entry.pop("tool_timeout_sec", None):
        entry["timeout"] = values.seconds(limit) * 1000
    settings = {
        key: each for key, each in entry.items() if not key.startswith(("startup_timeout", "required"))
    }
    settings |= {"type": "http", "headers": headers} if "url" in entry else {}
    asks = any(mode in ("prompt", "writes") for mode in modes)
    return Server(settings=settings, only=only, without=without or (), asks=asks, is_off=is_off)
