"""A policy from a few words."""

from pathlib import Path

from depute.core.places import Places
from depute.core.rules import Rules
from depute.permissions.policy import Policy
from depute.permissions.terms import Terms
from depute.settings.rule_lists import place_rules

ROOT, HOME = Path("/home/u/project"), Path("/home/u")
FOLDERS = {name: HOME / name for name in ("claude", "managed", "config", "data", "cache")}


def policy(*, root=ROOT, sandboxed=True, allow=(), ask=(), deny=(), only=(), **more):
    allow, only = (place_rules(each, "a test", root, restricts=False) for each in (allow, only))
    ask, deny = (place_rules(each, "a test", root, restricts=True) for each in (ask, deny))
    return Policy(
        Terms(
            **{"mode": "default", "read_only": False, "guards_paths": sandboxed, **more},
            sandboxed=sandboxed,
            rules=Rules(allow, ask, deny),
            only=(only,),
            places=Places(cwd=root, root=root, extra_dirs=(), home=HOME, state=HOME / ".state", **FOLDERS),
            tmp=Path("/tmp/own"),
            outputs=HOME / ".state/run/own",
            handover=HOME / ".state/run/top/shared",
        )
    )
