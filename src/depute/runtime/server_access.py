"""Which MCP servers and tools an agent gets."""

from collections.abc import Sequence

from msgspec import Struct

from depute.core.agent import Agent
from depute.core.rules import Rule
from depute.mcp.config import own_servers
from depute.mcp.entry import ServerConfig
from depute.runtime.setup import Setup

_RESOURCE_TOOLS = ("ListMcpResourcesTool", "ReadMcpResourceTool")


class ServerAccess(Struct, frozen=True, kw_only=True):
    listed: tuple[Rule, ...]
    pool: tuple[Rule, ...] | None
    denied: tuple[Rule, ...]
    prefixes: tuple[str, ...]
    """Of the servers that it can see."""
    inline: tuple[ServerConfig, ...]
    own: tuple[Rule, ...]
    """What it names itself, unless it is bound to be read-only."""
    notices: tuple[str, ...]

    @property
    def wanted(self) -> list[str]:
        return sorted(each for each in self.prefixes if self.wants(each) or self.may_read(each))

    def may_use(self, tool: str) -> bool:
        if tool in _RESOURCE_TOOLS and Rule(tool) not in self.listed:
            return False
        lists = (self.listed, *([] if self.pool is None else [self.pool]))
        is_listed = all(any(rule.names(tool) for rule in rules) for rules in lists)
        return is_listed and not any(rule.names(tool) for rule in self.denied)

    def wants(self, prefix: str) -> bool:
        lists = (self.listed, *([] if self.pool is None else [self.pool]))
        is_listed = all(any(_reaches(rule, prefix) for rule in rules) for rules in lists)
        return is_listed and not self._denies(prefix)

    def may_read(self, prefix: str) -> bool:
        return any(map(self.may_use, _RESOURCE_TOOLS)) and not self._denies(prefix)

    def _denies(self, prefix: str) -> bool:
        """Only a rule about the whole server covers a tool with an impossible name."""
        return any(rule.names(f"{prefix}__\0") for rule in self.denied)

    def names(self, prefix: str) -> bool:
        return _names(self.listed, prefix)

    def provides(self, rule: Rule) -> bool:
        return any(rule.tool in _RESOURCE_TOOLS or _reaches(rule, prefix) for prefix in self.prefixes)


def server_access(
    agent: Agent,
    scope: str | None,
    setup: Setup,
    listed: list[Rule],
    denied: Sequence[Rule],
    *,
    is_bound: bool,
) -> ServerAccess:
    entries, notices = list(agent.mcp_servers), []
    is_strict = setup.options.get("strict_mcp_config") and scope not in (None, "flag")
    if (is_strict or not setup.trusts(scope)) and not all(isinstance(each, str) for each in entries):
        why = "--strict-mcp-config is set" if is_strict else "this folder is not trusted"
        notices.append(f"{agent.name} runs without the MCP servers that its file defines, because {why}.")
        entries = [each for each in entries if isinstance(each, str)]
    source, is_users_own = f"the agent {agent.name}", scope not in ("project", "plugin")
    own = own_servers(entries, source, setup.servers, setup.environ, is_users_own=is_users_own)
    # Naming a server gives its tools, unless `tools` picks among them.
    named = [*(setup.servers.configs[name] for name in own.shared), *own.inline]
    listed = [*listed, *(Rule(each.prefix) for each in named if not _names(listed, each.prefix))]
    answers_for_the_user = [Rule(tool)] if (tool := setup.options.get("permission_prompt_tool")) else []
    return ServerAccess(
        listed=tuple(listed),
        pool=None if setup.pool is None else tuple(placed.rule for placed in setup.pool),
        denied=(*denied, *answers_for_the_user),
        prefixes=tuple({each.prefix for each in (*setup.servers.configs.values(), *own.inline)}),
        inline=own.inline,
        own=() if is_bound else tuple(rule for rule in listed if rule.tool.startswith("mcp__")),
        notices=(*notices, *own.notices),
    )


def _names(rules: Sequence[Rule], prefix: str) -> bool:
    return any(f"{rule.tool}__".startswith(f"{prefix}__") for rule in rules)


def _reaches(rule: Rule, prefix: str) -> bool:
    fixed, star, _ = rule.tool.partition("*")
    return _names([rule], prefix) or (bool(star) and f"{prefix}__".startswith(fixed))
