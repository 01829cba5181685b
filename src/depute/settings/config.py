"""depute's own files: `config.toml` for the user, and `.depute.toml` for a project."""

import json
import math
import re
from pathlib import Path
from typing import Any

import msgspec

from depute.core.errors import UsageError, did_you_mean
from depute.core.places import Places
from depute.core.replacing import replace_file
from depute.core.settings import (
    Limits,
    ModelSettings,
    ProviderSettings,
    SandboxSettings,
    SearchSettings,
    Settings,
)
from depute.core.text import read_user_file
from depute.core.toml_text import parse_toml

_TABLES = (Settings, Limits, ProviderSettings, ModelSettings, SandboxSettings, SearchSettings)


def user_file(places: Places) -> Path:
    return places.config / "config.toml"


def load_settings(places: Places, *, trusted: bool) -> tuple[Settings, list[str]]:
    """The settings in force, and the names of what an untrusted project was not allowed to set."""
    user, project = _read(user_file(places)), _read(places.root / ".depute.toml")
    left_out = []
    if not trusted:
        in_force = msgspec.convert(user, Settings).limits
        limits = project.get("limits", {})
        ceilings = {
            name: math.inf if most is None else most
            for name, most in msgspec.structs.asdict(in_force).items()
        }
        lower = {name: value for name, value in limits.items() if value <= ceilings[name]}
        left_out += [f"limits.{name}" for name in limits if name not in lower]
        left_out += [name for name in project if name not in ("limits", "version")]
        project = {"limits": lower}
    return msgspec.convert(_merge(user, project), Settings), [f"{name} in .depute.toml" for name in left_out]


def save_model(places: Places, model: str) -> Path:
    """Makes `model` the user's default, leaving the rest of their file as they wrote it."""
    path = user_file(places)
    rest = read_user_file(path) if path.exists() else "version = 1\n"
    rest = re.sub(r"""(?m)^[ \t]*model[ \t]*=[ \t]*["']{2}.*\n?""", "", rest)  # TOML allows a key once.
    replace_text(path, f"model = {json.dumps(model, ensure_ascii=False)}\n{rest}")
    return path


def replace_text(path: Path, text: str) -> None:
    try:
        replace_file(path.resolve(), text.encode())
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}.") from None


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    text = read_user_file(path)
    try:
        table = parse_toml(text)
        if isinstance(version := table.get("version"), int) and version > 1:
            raise UsageError(f"{path}: this depute reads version 1 of the format. Upgrade depute.")
        msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        raise UsageError(_explain(str(error), path, text)) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}.") from None
    return table


def _explain(complaint: str, path: Path, text: str) -> str:
    problem, _, place = complaint.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.search("unknown field `(.*)`", problem):
        key = unknown[1]
        known = {name for table in _TABLES for name in table.__struct_fields__}
        where = f"in [{place}]" if place else "at the top level"
        hint = " It belongs in another table." if key in known else did_you_mean(key, known)
        message = f"there is no setting {key!r} {where}.{hint}"
    else:
        key, message = place.rpartition(".")[2].partition("[")[0], f"{place}: {problem}."
    found = re.search(rf"(?m)^[^#=\n]*?{re.escape(key)}\b", text)
    line = text.count("\n", 0, found.start()) + 1 if found else 1
    return f"{path}:{line}: {message}"


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged
