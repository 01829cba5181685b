"""Every rule. docs/lint.md has a heading for each."""

from msgspec import Struct

from depute.core.errors import UsageError, did_you_mean
from depute.definitions.definition import Severity

PAGE = "docs/lint.md"
ON_REQUEST = ("withheld-search",)
"""These are true of most agents, and call for no change."""


class LintRule(Struct, frozen=True):
    id: str
    severity: Severity
    """The usual one. A finding is an error where depute refuses the file, and info where it is harmless."""
    summary: str
    fixable: bool = False


RULES = {
    rule.id: rule
    for rule in (
        # Reading a file
        LintRule("unreadable", "error", "A file or a folder cannot be read."),
        LintRule("encoding", "error", "The file is not Unicode text."),
        LintRule("too-large", "error", "The file or its frontmatter is past a limit."),
        LintRule("too-deep", "error", "The frontmatter nests too deeply."),
        LintRule("no-frontmatter", "error", "The file has no frontmatter."),
        LintRule("outside-link", "error", "A link leads outside the plugin."),
        LintRule("bad-ignore", "warning", "A comment ignores a rule that does not exist."),
        LintRule("not-saved", "warning", "--fix could not save the file."),
        # What Claude Code drops or misreads
        LintRule("extension", "warning", "The file's name does not end in .md."),
        LintRule("not-utf8", "warning", "The file is UTF-16 or UTF-32.", fixable=True),
        LintRule("late-frontmatter", "warning", "Something comes before the frontmatter.", fixable=True),
        LintRule("unclosed-frontmatter", "warning", "The frontmatter is not closed."),
        LintRule("bad-fence", "warning", "Claude Code begins or ends the frontmatter elsewhere."),
        LintRule("broken-yaml", "warning", "Claude Code cannot read the frontmatter.", fixable=True),
        LintRule("invalid-yaml", "info", "The frontmatter loads, but is not valid YAML.", fixable=True),
        LintRule("cut-text", "warning", "YAML reads only part of an unquoted text.", fixable=True),
        LintRule("odd-character", "warning", "An invisible character is in a key or a value.", fixable=True),
        LintRule("no-name", "warning", "There is no name.", fixable=True),
        LintRule("numeric-name", "warning", "The name is a number or a boolean.", fixable=True),
        LintRule("no-description", "warning", "There is no description."),
        LintRule("value-spelling", "warning", "A value is in a form that only depute reads.", fixable=True),
        LintRule("depute-only", "info", "Claude Code does not apply a restriction or a model."),
        # Keys and values
        LintRule("misspelt-key", "warning", "A key is misspelt.", fixable=True),
        LintRule("unknown-key", "info", "A key is not a field."),
        LintRule("ambiguous-key", "error", "A key looks like a restriction, but is not a field."),
        LintRule("repeated-key", "warning", "A field is set twice."),
        LintRule("buried-restriction", "error", "A restriction is written where it binds nothing."),
        LintRule("bad-name", "error", "The name is not allowed."),
        LintRule("bad-value", "warning", "A value is not one that its field takes."),
        LintRule("unknown-model", "warning", "There is no such model."),
        LintRule("retired-model", "warning", "The model is retired."),
        LintRule("bad-hook", "warning", "A hook will not run."),
        # Tools
        LintRule("unknown-tool", "warning", "There is no such tool."),
        LintRule("tool-spelling", "warning", "Claude Code does not find a tool as written.", fixable=True),
        LintRule("former-tool", "warning", "A tool has been renamed or removed.", fixable=True),
        LintRule("empty-tools", "warning", "The list of tools is empty."),
        LintRule("remark-as-path", "warning", "A remark in parentheses is read as a path."),
        LintRule("specifier-in-tools", "info", "Claude Code gives the whole of a tool that has a specifier."),
        LintRule(
            "specifier-in-disallowed", "warning", "A specifier in disallowedTools removes all the tool."
        ),
        LintRule("withheld-tool", "info", "Claude Code withholds a listed tool from a subagent."),
        LintRule("withheld-search", "info", "Claude Code withholds Grep and Glob beside Bash."),
        LintRule("copilot-tool", "warning", "A tool has Copilot's name, which Claude Code drops."),
        # Other tools' files
        LintRule("made-stricter", "warning", "A restriction cannot be mapped, so a stricter one holds."),
        LintRule("not-applied", "info", "A setting of another tool's has no effect in depute."),
        LintRule("not-run", "info", "depute does not run this agent of another tool's."),
        # What an agent refers to
        LintRule("missing-skill", "warning", "A skill cannot be preloaded."),
        LintRule("missing-server", "warning", "No MCP server has this name."),
        LintRule("bad-server", "warning", "An MCP server of the agent's own cannot start."),
        LintRule("missing-agent", "warning", "Agent(...) names an agent that does not exist."),
        LintRule("bad-settings", "warning", "The settings that a check needs cannot be read."),
        # Names and descriptions
        LintRule("duplicate-name", "warning", "Two files in one folder have the same name."),
        LintRule("shadowed", "warning", "An agent of higher precedence has the same name."),
        LintRule("overrides", "info", "The agent replaces a bundled one, or one of the user's."),
        LintRule("vague-description", "warning", "The description does not say what the agent is for."),
        LintRule("long-description", "warning", "The description is very long."),
        LintRule("similar-description", "warning", "Two descriptions are nearly the same."),
        LintRule("description-budget", "warning", "The descriptions together are past their budget."),
        # The prompt against the tools
        LintRule("read-only-can-edit", "warning", "The agent calls itself read-only, and can edit."),
        LintRule("needs-write", "warning", "The agent is read-only, and its prompt has it write."),
        LintRule("needs-network", "warning", "The agent is read-only, and its prompt needs the network."),
        LintRule("cannot-delegate", "warning", "The agent is told to delegate, and has no Agent tool."),
        LintRule("isolated-reviewer", "warning", "A reviewer of uncommitted changes works in a worktree."),
        # Plugins and marketplaces
        LintRule("ignored-in-plugin", "warning", "A plugin's agent has a field that is ignored there."),
        LintRule("guard-in-plugin", "error", "A plugin's agent has a guard that would not run."),
        LintRule("unlisted-agent", "warning", "The manifest's list of agents leaves a file out."),
        LintRule("bad-json", "error", "A manifest is not valid JSON."),
        LintRule("bad-type", "error", "A manifest's value is of the wrong type."),
        LintRule("name-style", "warning", "A manifest's name is not in kebab-case."),
        LintRule("path-style", "warning", "A manifest's path does not begin with ./."),
        LintRule("no-path", "warning", "A manifest names a path that does not exist."),
        LintRule("outside-path", "error", "A manifest's path leads outside its folder."),
        LintRule("not-markdown", "warning", "A manifest names a file that is not Markdown."),
        LintRule("misplaced", "warning", "A part of a plugin is in the wrong folder."),
        LintRule("empty", "warning", "The plugin has no parts."),
        LintRule("unsupported", "info", "depute does not apply a part of the plugin."),
        LintRule("buried-guard", "error", "A plugin's hook is written where it does nothing."),
        LintRule("conflict", "error", "An entry with strict: false and its manifest both list parts."),
        LintRule("no-owner", "error", "The marketplace has no owner."),
        LintRule("no-plugins", "error", "The marketplace has no list of plugins."),
        LintRule("repeated-name", "error", "Two plugins in a marketplace have the same name."),
        LintRule("other-name", "warning", "A plugin's entry and its manifest give different names."),
        LintRule("bad-source", "error", "A plugin's source is malformed."),
        LintRule("unsupported-source", "error", "depute cannot fetch this kind of source."),
        # With --house
        LintRule("house-name", "warning", "The name is not the file's name."),
        LintRule("house-report", "warning", "The prompt has no `## Report format`."),
        LintRule("house-description", "warning", "The description has 200 characters or more."),
    )
}


def command_to_explain(rule: str) -> str:
    return f"`depute lint --explain {rule}`"


def check_id(rule: str) -> None:
    """Raises `UsageError`."""
    if rule not in RULES:
        raise UsageError(f"There is no rule {rule!r}.{did_you_mean(rule, RULES)}")
