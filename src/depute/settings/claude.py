"""The part of Claude Code's settings files that decides what an agent may do."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from depute.core.agent import MODES, Mode
from depute.core.errors import UsageError, did_you_mean, nearest
from depute.core.json_text import parse_object, read_argument
from depute.core.places import Places
from depute.core.rules import PlacedRule, Rules, fold
from depute.core.text import read_user_file
from depute.settings.rule_lists import place_rules

SOURCES = ("user", "project", "local")

_TOP_KEYS = ("permissions", "model", "hooks", "disableAllHooks")
_PERMISSION_KEYS = (
    "allow",
    "ask",
    "deny",
    "defaultMode",
    "additionalDirectories",
    "disableBypassPermissionsMode",
)
_DENYING = re.compile("den[yi]|disallow|block|forbid|ignorepatterns")


class ClaudeSettings(Struct, kw_only=True):
    rules: Rules = Rules()
    mode: Mode | None = None
    bypass_disabled_by: str | None = None
    model: str | None = None
    agent: str | None = None
    extra_dirs: list[Path] = []
    hooks: dict[str, dict[str, Any]] = {}
    """Each file's hooks, by the file's name."""
    files: list[str] = []
    left_out: list[str] = []
    """What an untrusted project was not allowed to set."""


class _Layer(Struct, frozen=True):
    source: str
    anchor: Path
    values: dict[str, Any]
    text: str
    scope: Literal["user", "project"]

    def error(self, needle: str, message: str) -> UsageError:
        position = self.text.find(json.dumps(needle, ensure_ascii=False))
        line = self.text.count("\n", 0, max(0, position)) + 1
        return UsageError(f"{self.source}:{line}: {message}")

    def section(self, values: Any, name: str, keys: tuple[str, ...]) -> dict[str, Any]:
        """A key that is nearly one of `keys` is an error, because ignoring it could drop a restriction."""
        if not isinstance(values, dict):
            raise self.error(name, f"{name!r} must be an object.")
        for key in values.keys() - keys:
            lists_text = isinstance(values[key], list) and any(isinstance(each, str) for each in values[key])
            if _DENYING.search(fold(key)) and (lists_text or fold(key) == "deny"):
                raise self.error(key, f'write {key!r} as "deny", inside "permissions".')
            if key in ("ask", "defaultMode"):
                raise self.error(key, f'{key!r} belongs inside "permissions".')
            if meant := nearest(fold(key), keys, cutoff=0.85 if name == "settings" else 0.7):
                raise self.error(key, f"there is no setting {key!r}. Did you mean {meant!r}?")
            if name == "permissions" and lists_text:
                raise self.error(key, f'there is no list {key!r}. The lists are "allow", "ask" and "deny".')
        return {key: value for key, value in values.items() if key in keys and value is not None}

    def strings(self, section: dict[str, Any], key: str) -> list[str]:
        values = section.get(key, [])
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise self.error(key, f"{key!r} must be a list of strings.")
        return values

    def rules(self, section: dict[str, Any], key: str) -> Iterator[PlacedRule]:
        for entry in self.strings(section, key):
            try:
                yield from place_rules([entry], self.source, self.anchor, restricts=key != "allow")
            except ValueError as error:
                raise self.error(entry, f"{error}.") from None

    def mode(self, section: dict[str, Any]) -> Mode | None:
        if (written := section.get("defaultMode")) is None:
            return None
        modes: dict[str, Mode] = {fold(mode): mode for mode in MODES} | {"manual": "default"}
        if fold(str(written)) not in modes:
            raise self.error(
                "defaultMode", f"there is no mode {written!r}.{did_you_mean(str(written), MODES)}"
            )
        return modes[fold(str(written))]


def load_claude_settings(
    places: Places, flag: str | None, sources: Collection[str] = SOURCES, *, trusted: bool
) -> ClaudeSettings:
    settings = ClaudeSettings()
    hooks_off = False
    for layer in _layers(places, flag, sources):
        top = layer.section(layer.values, "settings", _TOP_KEYS)
        permissions = layer.section(top.get("permissions", {}), "permissions", _PERMISSION_KEYS)
        settings.files.append(layer.source)
        _apply_restrictions(settings, layer, permissions)
        if hooks := top.get("hooks"):
            settings.hooks[layer.source] = hooks if isinstance(hooks, dict) else {"hooks": hooks}
        if trusted or layer.scope == "user":
            _apply_grants(settings, layer, permissions)
            settings.model = str(top["model"]) if top.get("model") else settings.model
            settings.agent = str(layer.values.get("agent") or "") or settings.agent
            hooks_off = top.get("disableAllHooks", hooks_off) is True
        else:
            grants = ("allow", "additionalDirectories", "model", "agent")
            given = [key for key in grants if (layer.values | permissions).get(key)]
            settings.left_out += [f"{key} in {layer.source}" for key in given]
        _apply_mode(settings, layer, layer.mode(permissions), trusted=trusted)
    if hooks_off:
        settings.hooks = {}
    return settings


def _apply_restrictions(settings: ClaudeSettings, layer: _Layer, permissions: dict[str, Any]) -> None:
    ask, deny = (tuple(layer.rules(permissions, key)) for key in ("ask", "deny"))
    settings.rules += Rules(ask=ask, deny=deny)
    if permissions.get("disableBypassPermissionsMode"):
        settings.bypass_disabled_by = layer.source


def _apply_grants(settings: ClaudeSettings, layer: _Layer, permissions: dict[str, Any]) -> None:
    settings.rules += Rules(allow=tuple(layer.rules(permissions, "allow")))
    for folder in layer.strings(permissions, "additionalDirectories"):
        settings.extra_dirs.append((layer.anchor / Path(folder).expanduser()).resolve())


def _apply_mode(settings: ClaudeSettings, layer: _Layer, mode: Mode | None, *, trusted: bool) -> None:
    if mode is None:
        return
    tightens = MODES.index(mode) <= MODES.index(settings.mode or "default")
    within_reach = MODES.index(mode) <= MODES.index("acceptEdits")
    if layer.scope == "user" or tightens or (trusted and within_reach):
        settings.mode = mode
    elif within_reach:
        settings.left_out.append(f"defaultMode in {layer.source}")


def _layers(places: Places, flag: str | None, sources: Collection[str]) -> Iterator[_Layer]:
    """From the lowest precedence to the highest."""
    if "user" in sources:
        yield from _file(places.claude / "settings.json", places.claude, "user")
    # The root's files count from a subfolder too, or changing folder would drop their deny rules.
    for source, name in (("project", "settings.json"), ("local", "settings.local.json")):
        for folder in reversed(places.project_dirs) if source in sources else ():
            if (folder / ".claude").resolve() != places.claude:
                yield from _file(folder / ".claude" / name, folder, "project")
    if flag:
        source, text = read_argument(flag, "--settings", places.cwd)
        yield _Layer(source, places.root, parse_object(text, source), text, "user")
    yield from _file(places.managed / "managed-settings.json", places.root, "user")


def _file(path: Path, anchor: Path, scope: Literal["user", "project"]) -> Iterator[_Layer]:
    if path.exists():
        text = read_user_file(path)
        yield _Layer(str(path), anchor, parse_object(text, str(path)), text, scope)
