"""Deciding on what rules know by name: tools, parameters, agents, skills, hosts and MCP servers."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from depute.core.globs import fits_stars
from depute.core.rules import PlacedRule, Rule, Rules, fold
from depute.core.tools import Loads
from depute.permissions import hosts
from depute.permissions.decision import Decision, allowed_by, asked_by, beyond_limits, by_mode, denied_by
from depute.permissions.terms import Terms

Covers = Callable[[Rule], bool]
Only = Iterable[Iterable[PlacedRule]]

# These are programs as well as parameters, and `Bash(timeout:*)` means the program.
_PROGRAMS = (Rule("Bash", "timeout:*"), Rule("Bash", "command:*"))


def on_call(rules: Rules, tool: str, arguments: Mapping[str, Any]) -> Decision | None:
    """The restriction on a whole tool, or on one of its parameters."""
    return _restriction(rules, (), tool, lambda rule: rule.specifier is None or _fits(rule, arguments))


def _fits(rule: Rule, arguments: Mapping[str, Any]) -> bool:
    """Whether this is `Tool(parameter:pattern)`, and that parameter fits."""
    name, colon, pattern = (rule.specifier or "").partition(":")
    given = [value for key, value in arguments.items() if fold(key) == fold(name)]
    return bool(colon) and rule not in _PROGRAMS and _has_value(given, pattern)


def on_agent(rules: Rules, only: Only, name: str) -> Decision:
    restriction = _restriction(rules, only, "Agent", lambda rule: rule.names_agent(name))
    return restriction or Decision("allow", "every mode allows starting an agent")


def on_skill(terms: Terms, access: Loads, arguments: Mapping[str, Any]) -> Decision:
    names, given = (access.skill, access.folder or access.skill), str(arguments.get("args") or "")
    restriction = _restriction(
        terms.rules, terms.only, "Skill", lambda rule: any(rule.names_skill(name, given) for name in names)
    )
    return restriction or Decision("allow", "every mode allows loading a skill")


def denies_skill(terms: Terms, access: Loads) -> bool:
    """By its name. A rule on the whole tool only stops an agent from choosing skills."""
    by_parameter = _restriction(terms.rules, (), "Skill", lambda rule: _fits(rule, {"skill": access.skill}))
    return any(each and each.verdict == "deny" for each in (by_parameter, on_skill(terms, access, {})))


def on_fetch(terms: Terms, tool: str, url: str) -> Decision:
    if not (site := hosts.site_of(url)):
        return Decision("deny", "its address has no valid host")

    def restricts(rule: Rule) -> bool:
        return hosts.restricts(rule.specifier or "", site)

    def grants(rule: Rule) -> bool:
        return rule.tool == tool and hosts.grants(rule.specifier or "", site)

    granting = next((placed for placed in terms.rules.allow if grants(placed.rule)), None)
    return _restriction(terms.rules, terms.only, tool, restricts, grants) or _unless_allowed(
        terms, granting or terms.allowing(tool), f"it fetches from {site.host}", f"{tool}(domain:{site.host})"
    )


def on_search(terms: Terms, tool: str, arguments: Mapping[str, Any]) -> Decision:
    return _on_values(terms, tool, arguments) or _unless_allowed(
        terms, terms.allowing(tool), "it sends a query to a search service", tool
    )


def on_server(terms: Terms, tool: str, arguments: Mapping[str, Any], *, only_reads: bool) -> Decision:
    if restriction := _on_values(terms, tool, arguments):
        return restriction
    is_own = any(rule.names(tool) for rule in terms.own_servers)
    if (terms.read_only or terms.mode == "plan") and not (only_reads or is_own):
        if naming := next((placed for placed in terms.rules.allow if placed.rule == Rule(tool)), None):
            return allowed_by(naming)
        reason = "this agent is read-only, and the server does not say that the tool only reads"
        return Decision("ask", reason, _flag(tool))
    return _unless_allowed(terms, terms.allowing(tool), "it calls an MCP server", tool)


def _restriction(
    rules: Rules, only: Only, tool: str, restricts: Covers, grants: Covers | None = None
) -> Decision | None:
    def covering(among: Iterable[PlacedRule]) -> PlacedRule | None:
        return next((each for each in among if each.rule.restricts(tool) and restricts(each.rule)), None)

    if denying := covering(rules.deny):
        return denied_by(denying)
    for specifiers in only:
        listed = [each for each in specifiers if each.rule.names(tool) and not each.rule.is_step]
        if listed and not any((grants or restricts)(each.rule) for each in listed):
            return beyond_limits(listed)
    return asked_by(asking) if (asking := covering(rules.ask)) else None


def _on_values(terms: Terms, tool: str, arguments: Mapping[str, Any]) -> Decision | None:
    """These tools have no specifiers of their own, so one is taken for a pattern of any argument."""

    def covers(rule: Rule) -> bool:
        return rule.specifier is not None and _has_value(list(arguments.values()), rule.specifier)

    return _restriction(terms.rules, terms.only, tool, covers)


def _unless_allowed(terms: Terms, granting: PlacedRule | None, action: str, rule: str) -> Decision:
    if granting:
        return allowed_by(granting)
    if terms.bypasses:
        return by_mode(terms.mode)
    return Decision("ask", f"{action}, which the mode {terms.mode} does not allow", _flag(rule), routine=True)


def _flag(rule: str) -> str:
    return f"--allowedTools {shlex.quote(rule)}"


def _has_value(values: list[Any], pattern: str) -> bool:
    pattern = pattern.strip(" \"'").casefold()
    return any(fits_stars(pattern, text) for text in _spellings(values))


def _spellings(value: Any) -> Iterator[str]:
    """Tools take 1 and "true" for true, and 5.0 for 5."""
    if isinstance(value, list | tuple):
        yield from (text for each in value for text in _spellings(each))
    elif value is not None:
        yield (text := str(value).strip().casefold())
        yield (whole := text.removesuffix(".0"))
        yield {"1": "true", "0": "false"}.get(whole, whole)
