"""Which MCP servers a run has, and which an agent's file adds."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import UsageError, did_you_mean
from depute.core.json_text import JsonFile, read_argument
from depute.core.layers import Layer
from depute.core.places import Places
from depute.core.plugin import Plugin
from depute.mcp.admission import Admission, read_admission
from depute.mcp.entry import Expander, ServerConfig, UnusableError, parse_entry, prefix_of
from depute.mcp.files import ClaudeState, holds_servers, read_claude_state, servers_in
from depute.mcp.spelling import Spelling

_Scope = Literal["managed", "flag", "local", "project", "user", "plugin"]


class ServerList(Struct, kw_only=True):
    configs: dict[str, ServerConfig] = {}
    left_out: list[str] = []
    """What an untrusted project may not start."""
    notices: list[str] = []
    admission: Admission = Admission()
    is_managed: bool = False
    """There is a `managed-mcp.json`, so no other server may start."""
    variables: dict[str, str] = {}
    """What `${VAR}` knows beside the environment."""


class OwnServers(Struct, frozen=True, kw_only=True):
    shared: tuple[str, ...] = ()
    """The names of those among the run's servers."""
    inline: tuple[ServerConfig, ...] = ()
    notices: tuple[str, ...] = ()


class _Origin(Struct, frozen=True):
    scope: _Scope
    source: str
    is_users_own: bool
    plugin: Plugin | None = None


class _Found(Struct, frozen=True):
    scope: _Scope
    file: JsonFile
    plugin: Plugin | None = None


def load_servers(
    places: Places,
    layers: Sequence[Layer],
    plugins: Sequence[Plugin],
    flags: Sequence[str],
    environ: Mapping[str, str],
    *,
    trusted: bool,
    sources: Collection[str],
    strict: bool,
) -> ServerList:
    """Reads files, and starts nothing. Raises `UsageError`."""
    variables = {"CLAUDE_PROJECT_DIR": str(places.root)}
    known = ServerList(variables=variables, admission=read_admission(layers, {**environ, **variables}))
    managed = places.managed / "managed-mcp.json"
    known.is_managed = os.path.exists(managed)
    found = [_Found("managed", servers_in(JsonFile.read(managed)))] if known.is_managed else []
    for flag in reversed(flags):
        found.append(
            _Found("flag", servers_in(JsonFile.parse(*read_argument(flag, "--mcp-config", places.cwd))))
        )
    state = ClaudeState()
    if not strict:
        state = read_claude_state(places) if sources else state
        found += [_Found("local", file) for file in state.local if "local" in sources]
        if "project" in sources:
            found += [_Found("project", file) for file in _project_files(places, trusted, known.left_out)]
        found += [_Found("user", file) for file in state.user if "user" in sources]
        found += [_Found("plugin", file, plugin) for plugin in plugins for file in plugin.servers]
    rejected = state.disabled_in_project.union(
        *(layer.strings(layer.values, "disabledMcpjsonServers") for layer in layers)
    )
    _admit_all(found, known, environ, state.disabled, rejected)
    return known


def own_servers(
    entries: Sequence[Any], source: str, known: ServerList, environ: Mapping[str, str], *, is_users_own: bool
) -> OwnServers:
    """An entry that cannot be used is left out, with a notice."""
    shared: list[str] = []
    inline: dict[str, ServerConfig] = {}
    notices: list[str] = []
    origin = _Origin("project", source, is_users_own)
    by_prefix = {config.prefix: name for name, config in known.configs.items()}
    for entry in entries:
        if isinstance(entry, dict):
            for name, written in entry.items():
                try:
                    notices += _admit_entry(str(name), written, origin, known, environ, inline)
                except (ValueError, UnusableError) as error:
                    notices.append(_left_out(source, str(name), error))
        elif not isinstance(entry, str):
            notices.append(f"{source}: an entry of mcpServers must be a name, or `name: settings`.")
        elif prefix_of(entry) in by_prefix:
            shared.append(by_prefix[prefix_of(entry)])
        else:
            notices.append(f"{source}: there is no MCP server {entry!r}.{did_you_mean(entry, known.configs)}")
    return OwnServers(shared=tuple(shared), inline=tuple(inline.values()), notices=tuple(notices))


def _project_files(places: Places, trusted: bool, left_out: list[str]) -> Iterator[JsonFile]:
    for path in (folder / ".mcp.json" for folder in places.project_dirs):
        if not os.path.isfile(path):
            continue
        if trusted:
            yield servers_in(JsonFile.read(path))
        elif _may_name_servers(path):
            left_out.append(f"MCP servers in {path}")


def _may_name_servers(path: Path) -> bool:
    try:
        # A stranger's link could lead to a file that never ends.
        return path.is_symlink() or bool(servers_in(JsonFile.read(path)).values)
    except (UsageError, ValueError):
        return True


def _admit_all(
    found: list[_Found],
    known: ServerList,
    environ: Mapping[str, str],
    disabled: Collection[str],
    rejected: Collection[str],
) -> None:
    """The first entry with a name takes it, even if it cannot be used: another server must not stand in."""
    taken: set[str] = set()
    for each in found:
        file, plugin = each.file, each.plugin
        origin = _Origin(each.scope, file.source, each.scope not in ("project", "plugin"), plugin)
        for key, entry in file.values.items():
            name = f"plugin:{plugin.name}:{key}" if plugin else key
            if name in taken or (each.scope == "project" and name in rejected):
                continue
            taken.add(name)
            try:
                if name not in disabled or each.scope == "flag":
                    known.notices += _admit_entry(name, entry, origin, known, environ, known.configs)
            except (ValueError, UnusableError) as error:
                place = file.place_of("mcpServers", key)
                # A plugin's mistake is not the user's to mend.
                if isinstance(error, ValueError) and not plugin:
                    raise UsageError(f"{place}: the MCP server {name!r} is not valid: {error}.") from None
                known.notices.append(_left_out(place, name, error))


def _admit_entry(
    name: str,
    entry: Any,
    origin: _Origin,
    known: ServerList,
    environ: Mapping[str, str],
    admitted: dict[str, ServerConfig],
) -> list[str]:
    """Returns notices. Raises `ValueError` for a mistake, and `UnusableError`."""
    if isinstance(entry, str | list):  # JSON has no other way to write a comment.
        raise UnusableError("it is not an object")
    if not isinstance(entry, dict):
        raise ValueError("it must be an object")
    if name.rpartition(":")[2] == "servers" and holds_servers(entry):
        raise ValueError("'servers' is VS Code's key. Write 'mcpServers'")
    if (spelling := Spelling(entry)).is_off:
        return []
    _check_scope(origin.scope, known)
    plugin = origin.plugin
    own = plugin.variables if plugin else {}
    options = {f"user_config.{option}": value for option, value in plugin.options.items()} if plugin else {}
    expand = Expander({**environ, **known.variables, **own, **options})
    config = replace(parse_entry(name, spelling, origin.source, expand), is_users_own=origin.is_users_own)
    if plugin and config.transport == "stdio":
        config = replace(config, env=tuple((own | dict(config.env)).items()), data=plugin.data)
    _admit(config, known.admission, admitted)
    faults = [f"uses ${{{each}}}, which is not set" for each in expand.unset]
    if spelling.unknown:
        faults.append(f"has {', '.join(map(repr, spelling.unknown))}, which depute does not apply")
    return [f"{origin.source}: the MCP server {name!r} {fault}." for fault in faults]


def _check_scope(scope: _Scope, known: ServerList) -> None:
    if known.is_managed and scope != "managed":
        raise UnusableError("only the servers in managed-mcp.json may start")
    if known.admission.plugins_only and scope not in ("managed", "plugin"):
        raise UnusableError("strictPluginOnlyCustomization allows only the servers of plugins")


def _admit(config: ServerConfig, admission: Admission, admitted: dict[str, ServerConfig]) -> None:
    if refusal := admission.refusal(config):
        raise UnusableError(refusal)
    if rival := next(filter(config.overlaps, admitted.values()), None):
        raise UnusableError(f"rules could not tell its tools from those of {rival.name!r}. Rename one")
    admitted[config.name] = config


def _left_out(place: str, name: str, why: Exception) -> str:
    return f"{place}: the MCP server {name!r} is left out: {why}."
