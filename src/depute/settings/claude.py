"""The part of Claude Code's settings that decides what an agent may do, and with what."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from msgspec import Struct

from depute.core.agent import MODES, Mode
from depute.core.errors import UsageError, did_you_mean, nearest
from depute.core.layers import Layer
from depute.core.links import real_path
from depute.core.model import Effort
from depute.core.places import Places
from depute.core.rules import PlacedRule, Rules, fold
from depute.core.settings import BaseRef
from depute.settings.layers import SOURCES, read_layers
from depute.settings.rule_lists import place_rules

_TOP_KEYS = ("permissions", "model", "hooks", "disableAllHooks", "sandbox")
_PERMISSION_KEYS = (
    "allow",
    "ask",
    "deny",
    "defaultMode",
    "additionalDirectories",
    "disableBypassPermissionsMode",
)
_GRANTS = (
    "allow",
    "additionalDirectories",
    "model",
    "agent",
    "env",
    "effortLevel",
    "availableModels",
    "claudeMdExcludes",
)
_APPLIED = frozenset(
    {
        *("$schema", "permissions", "hooks", "disableAllHooks", *_GRANTS),
        *("autoMemoryEnabled", "enabledPlugins", "pluginConfigs", "worktree"),
        *("allowManagedHooksOnly", "allowManagedPermissionRulesOnly"),
        *("allowManagedMcpServersOnly", "enableAllProjectMcpServers"),
        *("enabledMcpjsonServers", "disabledMcpjsonServers", "allowedMcpServers", "deniedMcpServers"),
    }
)
_DENYING = re.compile("den[yi]|disallow|block|forbid|ignorepatterns")
_OTHER_DENY_LISTS = ("deniedMcpServers", "blockedMarketplaces")


class ClaudeSettings(Struct, kw_only=True):
    layers: list[Layer]
    """From the lowest precedence to the highest."""
    rules: Rules = Rules()
    mode: Mode | None = None
    bypass_disabled_by: str | None = None
    model: str | None = None
    available_models: list[str] | None = None
    effort: Effort | None = None
    agent: str | None = None
    env: dict[str, str] = {}
    extra_dirs: list[Path] = []
    excluded_instructions: list[str] = []
    base_ref: BaseRef | None = None
    left_out: list[str] = []
    """What an untrusted project was not allowed to set."""
    notices: list[str] = []
    """About values that have no effect, whatever the trust."""
    refused_modes: list[str] = []
    """The same for modes, which matter only where no flag gives one."""

    @property
    def ignored(self) -> list[str]:
        return [
            f"{key} in {each.source}" for each in self.layers for key in each.values if key not in _APPLIED
        ]

    @property
    def only_managed_rules_allow(self) -> bool:
        return bool(self.flag("allowManagedPermissionRulesOnly", managed=True))

    def flag(self, key: str, *, managed: bool = False) -> bool | None:
        """By the highest trusted layer that sets it. `managed` asks the organisation's files alone."""
        for layer in reversed(self.layers):
            if (
                layer.trusted
                and layer.values.get(key) is not None
                and (layer.scope == "managed" or not managed)
            ):
                if not isinstance(value := layer.values[key], bool):
                    raise layer.error(key, f"{key!r} must be true or false, without quotes.")
                return value
        return None


def load_claude_settings(
    places: Places,
    flag: str | None,
    sources: Collection[str] = SOURCES,
    *,
    trusted: bool,
    beneath: Sequence[Layer] = (),
) -> ClaudeSettings:
    settings = ClaudeSettings(layers=[*beneath, *read_layers(places, flag, sources, trusted=trusted)])
    managed_rules_only = settings.only_managed_rules_allow
    for layer in settings.layers:
        top = _section(layer, layer.values, "settings", _TOP_KEYS)
        permissions = _section(layer, top.get("permissions", {}), "permissions", _PERMISSION_KEYS)
        _apply_restrictions(settings, layer, permissions)
        if layer.trusted:
            if layer.scope == "managed" or not managed_rules_only:
                settings.rules += Rules(allow=tuple(_rules(layer, permissions, "allow")))
            _apply_choices(settings, layer, permissions)
        else:
            given = [key for key in _GRANTS if (layer.values | permissions).get(key)]
            settings.left_out += [f"{key} in {layer.source}" for key in given]
        _apply_mode(settings, layer, _mode(layer, permissions))
        settings.base_ref = _base_ref(layer) or settings.base_ref
    return settings


def _section(layer: Layer, values: Any, name: str, keys: tuple[str, ...]) -> dict[str, Any]:
    """A key that is nearly one of `keys` is an error, because ignoring it could drop a restriction."""
    if not isinstance(values, dict):
        raise layer.error(name, f"{name!r} must be an object.")
    for key in values.keys() - {*keys, *_OTHER_DENY_LISTS}:
        lists_text = isinstance(values[key], list) and any(isinstance(each, str) for each in values[key])
        if name in ("sandbox", "filesystem") and re.fullmatch("deny(read|write)", fold(key)):
            raise layer.error(key, f'write {key!r} as "denyRead" or "denyWrite", in "sandbox": "filesystem".')
        if _DENYING.search(fold(key)) and (lists_text or fold(key) == "deny"):
            raise layer.error(key, f'write {key!r} as "deny", inside "permissions".')
        if key in ("ask", "defaultMode"):
            raise layer.error(key, f'{key!r} belongs inside "permissions".')
        if fold(key) == "pretooluse" or (name == "permissions" and key == "hooks"):
            raise layer.error(key, f'{key!r} is misplaced. Hooks go under "hooks", at the top level.')
        if meant := nearest(fold(key), keys, cutoff=0.7 if name == "permissions" else 0.85):
            raise layer.error(key, f"there is no setting {key!r}. Did you mean {meant!r}?")
        if name == "permissions" and lists_text:
            raise layer.error(key, f'there is no list {key!r}. The lists are "allow", "ask" and "deny".')
    return {key: value for key, value in values.items() if key in keys and value is not None}


def _object(layer: Layer, values: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(value := values.get(key) or {}, dict):
        raise layer.error(key, f"{key!r} must be an object.")
    return value


def _rules(layer: Layer, section: dict[str, Any], key: str, form: str = "{}") -> Iterator[PlacedRule]:
    for entry in layer.strings(section, key):
        place = layer.place_of(key, entry)
        try:
            yield from place_rules([form.format(entry)], place, layer.anchor, restricts=key != "allow")
        except ValueError as error:
            raise UsageError(f"{place}: {error}.") from None


def _mode(layer: Layer, section: dict[str, Any]) -> Mode | None:
    if (written := section.get("defaultMode")) is None:
        return None
    modes: dict[str, Mode] = {fold(mode): mode for mode in MODES} | {"manual": "default"}
    if fold(str(written)) not in modes:
        raise layer.error("defaultMode", f"there is no mode {written!r}.{did_you_mean(str(written), MODES)}")
    return modes[fold(str(written))]


def _base_ref(layer: Layer) -> BaseRef | None:
    written = _section(layer, _object(layer, layer.values, "worktree"), "worktree", ("baseRef",)).get(
        "baseRef"
    )
    choices: dict[str, BaseRef] = {each: each for each in get_args(BaseRef)}
    if written is not None and fold(str(written)) not in choices:
        raise layer.error(
            "baseRef", f'"baseRef" is "head" or "fresh", not {written!r}. Leave it out for all that you see.'
        )
    return choices.get(fold(str(written)))


def _apply_restrictions(settings: ClaudeSettings, layer: Layer, permissions: dict[str, Any]) -> None:
    ask, deny = (tuple(_rules(layer, permissions, key)) for key in ("ask", "deny"))
    sandbox = layer.values.get("sandbox")
    sandbox = _section(layer, sandbox, "sandbox", ("filesystem",)) if isinstance(sandbox, dict) else {}
    paths = _section(layer, sandbox.get("filesystem", {}), "filesystem", ("denyRead", "denyWrite"))
    deny += (*_rules(layer, paths, "denyRead", "Read({})"), *_rules(layer, paths, "denyWrite", "Edit({})"))
    settings.rules += Rules(ask=ask, deny=deny)
    if permissions.get("disableBypassPermissionsMode"):
        settings.bypass_disabled_by = layer.source


def _apply_choices(settings: ClaudeSettings, layer: Layer, permissions: dict[str, Any]) -> None:
    values = layer.values
    for folder in layer.strings(permissions, "additionalDirectories"):
        settings.extra_dirs.append(real_path(layer.anchor / os.path.expanduser(folder)))
    settings.model = str(values.get("model") or "") or settings.model
    settings.agent = str(values.get("agent") or "") or settings.agent
    if (effort := values.get("effortLevel")) in get_args(Effort):
        settings.effort = effort
    elif effort:
        levels = ", ".join(get_args(Effort))
        settings.notices.append(f"effortLevel in {layer.source} has no effect: it must be one of {levels}.")
    settings.excluded_instructions += layer.strings(values, "claudeMdExcludes")
    if values.get("availableModels") is not None:
        settings.available_models = layer.strings(values, "availableModels")
    for name, value in _object(layer, values, "env").items():
        if isinstance(value, dict | list) or not re.fullmatch(r"[^=\x00]+", name) or "\0" in str(value):
            raise layer.error(name, f"{name!r} is not a variable with a plain value.")
        settings.env[name] = (
            "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        )


def _apply_mode(settings: ClaudeSettings, layer: Layer, mode: Mode | None) -> None:
    if mode is None:
        return
    tightens = MODES.index(mode) <= MODES.index(settings.mode or "default")
    within_reach = MODES.index(mode) <= MODES.index("acceptEdits")
    if not layer.is_the_projects or tightens or (layer.trusted and within_reach):
        settings.mode = mode
    elif within_reach:
        # Left unset, it could be looser than the project asks for.
        settings.mode = settings.mode or "default"
        settings.left_out.append(f"defaultMode in {layer.source}")
    else:
        settings.refused_modes.append(
            f"defaultMode in {layer.source} has no effect: a project cannot choose {mode}. "
            "Use --permission-mode, or your own settings."
        )
