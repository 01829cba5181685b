"""Everything that a runtime reads from the machine once, before any agent starts."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import get_args

import msgspec

from depute.core.agent import MODES
from depute.core.errors import UsageError, did_you_mean
from depute.core.model import Effort
from depute.core.places import Places
from depute.core.rules import PlacedRule, Rules
from depute.core.settings import Limits, Settings
from depute.definitions.roster import Roster, discover
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.settings.claude import ClaudeSettings, load_claude_settings
from depute.settings.config import load_settings
from depute.settings.rule_lists import place_rules
from depute.settings.trust import is_trusted

_LIMIT_OPTIONS = ("max_turns", "max_budget_usd", "max_tokens", "timeout", "concurrency")


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    options: Options
    environ: Mapping[str, str]
    places: Places
    trusted: bool
    settings: Settings
    claude: ClaudeSettings
    rules: Rules
    pool: tuple[PlacedRule, ...] | None
    """From `--tools`: no agent has more than these."""
    roster: Roster
    notices: tuple[str, ...]


def load_setup(options: Options) -> Setup:
    _check_options(options)
    places = find_places(options.get("cwd"), options.get("add_dirs") or ())
    trusted = bool(options.get("trust")) or is_trusted(places)
    settings, left_out = load_settings(places, trusted=trusted)
    claude = load_claude_settings(places, _as_flag(options.get("settings")), trusted=trusted)
    notices = []
    if left_out := left_out + claude.left_out:
        notices.append(
            f"This folder is not trusted, so depute left out {'; '.join(left_out)}. See `depute trust`."
        )
    flags = Rules(
        allow=_flag_rules(options.get("allowed_tools"), "--allowedTools", places, restricts=False),
        deny=_flag_rules(options.get("disallowed_tools"), "--disallowedTools", places, restricts=True),
    )
    pool = options.get("tools")
    return Setup(
        options=options,
        environ=dict(os.environ),
        # A folder from settings can be worked in, but brings no agents.
        roster=discover(places, _as_flag(options.get("agents"))),
        places=msgspec.structs.replace(places, extra_dirs=(*places.extra_dirs, *claude.extra_dirs)),
        trusted=trusted,
        settings=msgspec.structs.replace(settings, limits=_limits(settings.limits, options)),
        claude=claude,
        rules=claude.rules + flags,
        pool=None
        if pool in (None, ["default"], ("default",))
        else _flag_rules(pool, "--tools", places, restricts=False),
        notices=tuple(notices),
    )


def _as_flag(value: str | os.PathLike[str] | Mapping[str, object] | None) -> str | None:
    if isinstance(value, Mapping):
        return json.dumps(dict(value))
    return None if value is None else os.fspath(value)


def _check_options(options: Options) -> None:
    for name in options.keys() - Options.__annotations__:
        raise UsageError(f"There is no option {name!r}.{did_you_mean(name, Options.__annotations__)}")
    for name in ("add_dirs", "tools", "allowed_tools", "disallowed_tools"):
        if isinstance(options.get(name), str):
            raise UsageError(f"Give {name} as a list, not as one string.")
    check_choice("permission_mode", options.get("permission_mode"), MODES)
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


def _limits(limits: Limits, options: Options) -> Limits:
    given = {name: value for name, value in options.items() if name in _LIMIT_OPTIONS and value is not None}
    try:
        return msgspec.convert(msgspec.structs.asdict(limits) | given, Limits)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        raise UsageError(f"{name.rstrip('`')}: {problem}.") from None
