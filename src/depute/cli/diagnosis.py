"""The output of `depute doctor`."""

import asyncio
import shutil
import sys
from pathlib import Path

from depute.cli.facts import limits_in_force, say_facts
from depute.cli.terminal import say_json
from depute.core.text import well_formed
from depute.core.version import VERSION
from depute.providers.local import missing_packages
from depute.runtime.options import Options
from depute.runtime.redaction import redact
from depute.runtime.services import Services
from depute.runtime.setup import load_setup
from depute.settings.config import user_file
from depute.tracing.settings import describe_tracing
from depute.workspace.sandbox import Sandbox
from depute.workspace.search import find_ripgrep


def show_doctor(options: Options, *, as_json: bool) -> None:
    services = Services(setup := load_setup(options))

    async def try_out() -> tuple[Sandbox, dict[Path, str], str | None]:
        return await services.sandbox(), await services.undo_obstacles(), await services.why_not_unattended()

    sandbox, no_undo, not_auto = asyncio.run(try_out())
    mode = options.get("permission_mode") or setup.claude.mode
    model = services.providers.main(
        flag if isinstance(flag := options.get("model"), str) else None, setup.claude.model
    )
    own_files = (user_file(setup.places), setup.places.root / ".depute.toml")
    programs = {
        "git": shutil.which("git"),
        "ripgrep": find_ripgrep(setup.environ),
        "bubblewrap": shutil.which("bwrap"),
    }
    has_local = not missing_packages()
    advice = {
        "Install ripgrep for faster searches.": not programs["ripgrep"],
        "Install git, so that agents know the repository's state.": not programs["git"],
        'The embedded model needs `pip install ".[local]"`, in a clone of depute.': model.provider == "local"
        and not has_local,
    }
    rules = {"deny": setup.rules.deny, "ask": setup.rules.ask, "allow": setup.rules.allow}
    facts = {
        "version": f"{VERSION}, on Python {sys.version.split()[0]}",
        "model": model.name,
        "keys": sorted(name for name in services.providers.key_variables if setup.environ.get(name)),
        "sandbox": sandbox.backend,
        "sandbox_summary": sandbox.summary,
        "programs": {name: path or "not found" for name, path in programs.items()},
        "project": well_formed(str(setup.places.root)),
        "trusted": setup.trusted,
        "settings": [
            *(str(path) for path in own_files if path.exists()),
            *(layer.source for layer in setup.claude.layers),
        ],
        "not_applied": setup.claude.ignored,
        "permission_mode": mode or "default",
        "mode_of_run": mode or ("default" if not_auto else "auto"),
        "undo": not no_undo,
        "rules": [f"{kind} {placed}" for kind, each in rules.items() for placed in each],
        "hooks": [f"{hook.event} in {hook.place}" for hook in setup.hooks.hooks.all],
        "servers": [f"{name}: {config.summary}" for name, config in setup.servers.configs.items()],
        "plugins": [f"{plugin.name} in {well_formed(str(plugin.root))}" for plugin in setup.plugins],
        "skills": [skill.name for skill in setup.shelf.skills],
        "limits": limits_in_force(setup.settings.limits, None),
        "tracing": redact(describe_tracing(setup.claude.env)),
        "journals": str(services.run.folder.parent),
        "advice": [
            *sandbox.advice,
            *[f"`depute run` cannot default to auto, because {not_auto}."] * bool(not_auto and not mode),
            *model.warnings,
            *setup.notices,
            *setup.hooks.notices,
            *filter(None, [setup.hooks.refusal]),
            *setup.shelf.faults,
            *(text for text, due in advice.items() if due),
        ],
    }
    if as_json:
        say_json(facts)
    else:
        say_facts(facts)
