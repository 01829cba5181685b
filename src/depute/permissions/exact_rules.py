"""The allow rule that would spare the user a question from now on, and grant nothing unseen."""

import re

from msgspec.structs import replace

from depute.core.globs import escaped
from depute.core.places import Places
from depute.core.rules import PlacedRule, Rule, Rules, parse_rule, split_rules
from depute.core.tools import Access, Fetches, Proposal, Reads, Runs, Searches, UsesServer, Writes
from depute.permissions.by_path import Target
from depute.permissions.hosts import site_of
from depute.permissions.policy import Policy

# A rule sees neither quotes nor redirections, takes `*` for a wildcard, and frees each part of a compound
# command on its own. So only a command of bare words has a rule that says the same.
_BARE_WORDS = re.compile(r"[\w./:=@+,%-]+( [\w./:=@+,%-]+)*", re.ASCII)
_PATTERN_SIGNS = re.compile(r"[*{}\\]")
_LONGEST = 160
"""The user must be able to read it at a glance."""


def exact_rule(policy: Policy, proposal: Proposal) -> Rule | None:
    """For the settings at the project's root. None unless it is proved to settle this call. Blocks."""
    terms, access = policy.terms, proposal.action.access
    if not (rule := _candidate(proposal.name, access, terms.places)) or not _survives_writing(rule):
        return None
    placed = PlacedRule(rule, "a trial", terms.places.users.root)
    trial = Policy(replace(terms, rules=terms.rules + Rules(allow=(placed,))))
    return rule if trial.decide(proposal.name, proposal.arguments, access).verdict == "allow" else None


def reach_of(rule: Rule) -> str:
    """All that such a rule allows, in words."""
    return {
        "Bash": "this command, with the network and your credentials too",
        "Edit": "any change to this file",
        "Read": "reading this file",
        "WebFetch": "any page of this host, even at a private address",
    }.get(rule.tool, "this tool, with any arguments")


def _candidate(tool: str, access: Access, places: Places) -> Rule | None:
    match access:
        case Runs(command) if _BARE_WORDS.fullmatch(command):
            return Rule("Bash", command)
        case Reads(path) | Writes(path):
            pattern = _pattern_for(Target.at(places.from_cwd(path), places.real), places)
            return Rule("Edit" if isinstance(access, Writes) else "Read", pattern) if pattern else None
        case Fetches(url) if site := site_of(url):
            host = f"[{site.host}]" if ":" in site.host else site.host
            return Rule(tool, f"domain:{host}" if site.port in (80, 443) else f"domain:{host}:{site.port}")
        case Searches():
            return Rule(tool)
        case UsesServer() if tool.startswith("mcp__"):
            return Rule(tool)
    return None


def _pattern_for(target: Target, places: Places) -> str | None:
    """A folder's would cover all that lies in it."""
    path, root = places.in_checkout(target.real), places.users.root
    if target.is_folder or _PATTERN_SIGNS.search(path):
        return None
    return "/" + escaped(path.removeprefix(f"{root}/"))


def _survives_writing(rule: Rule) -> bool:
    """A name such as `a) Bash(b` would be read back as two rules."""
    text = str(rule)
    try:
        is_same = split_rules(text) == [text] and parse_rule(text) == rule
    except ValueError:
        return False
    return is_same and not rule.is_step and text.isprintable() and len(text) <= _LONGEST
