"""Asking whether to trust the folder, where that would change anything."""

import asyncio
from typing import Literal, cast

from textual.app import App

from depute.core.places import Places
from depute.journal.runs import Runs
from depute.runtime.opening import options_again
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.runtime.setup import load_setup
from depute.settings.trust import set_trusted
from depute.tui.dialogs import Choose
from depute.tui.start.paths import from_home
from depute.tui.start.stakes import Stakes, stakes_of

_Answer = Literal["untrusted", "once", "always", "leave"]

_BEARING_ON_TRUST = (
    *("cwd", "add_dirs", "config_dir", "work_dir", "trust", "setting_sources"),
    *("bare", "no_hooks", "no_project_hooks", "strict_mcp_config"),
)
_FEW_LINES = 5


async def settle_trust(app: App[None], options: Options) -> Options | None:
    """None if the user leaves. Runs in a worker. Raises `UsageError`."""
    if not (found := await asyncio.to_thread(_at_stake, options)):
        return options
    places, stakes = found
    match await app.push_screen_wait(_question(places, stakes)):
        case "untrusted":
            return options | {"no_project_hooks": True} if stakes.has_guard else options
        case "once":
            return options | {"trust": True}
        case "always":
            await asyncio.to_thread(set_trusted, places, trusted=True)
            return options
    return None


def _at_stake(given: Options) -> tuple[Places, Stakes] | None:
    if given.get("trust") or (options := _as_resumed(given) if given.get("resume") else given) is None:
        return None
    if (setup := load_setup(options)).trusted:
        return None
    stakes = stakes_of(setup)
    return (setup.users, stakes) if stakes.lines or stakes.has_guard else None


def _as_resumed(given: Options) -> Options | None:
    """A run goes on in its own folder, with its own flags. None if it stored none, which opening explains."""
    run, _ = Runs(find_places(given.get("cwd")).state).find(given["resume"] or "")
    if not (manifest := run.manifest()):
        return None
    options = options_again(manifest, given, goes_on=False)
    return cast("Options", {name: options[name] for name in _BEARING_ON_TRUST if name in options})


def _question(places: Places, stakes: Stakes) -> Choose[_Answer]:
    without = "Without trust, its agents run and its deny rules hold, but nothing of it executes or grants."
    if stakes.has_guard:
        without += " That leaves out a PreToolUse hook, a guard that may be there to block calls."
    is_long = sum(len(line) // 72 + 1 for line in stakes.lines) > _FEW_LINES
    lines = [
        f"{from_home(places.root, places)} is not trusted. {without}",
        "",
        f"Trust lets it run programs as you, and switches on{' (PgDn for more)' * is_long}:",
        *(f"\u2022 {line}" for line in stakes.lines),
    ]
    choices: list[tuple[str, _Answer]] = [
        (f"Go on untrusted{', without its guard hook' * stakes.has_guard}", "untrusted"),
        ("Trust it for this run", "once"),
        ("Always trust it (`depute trust --revoke` undoes that)", "always"),
        ("Leave", "leave"),
    ]
    return Choose("Trust this folder?", choices, "\n".join(lines))
