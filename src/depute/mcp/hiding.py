"""Keeping secrets out of what a failing server says, which goes to the terminal, a model and the journal."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from urllib.parse import parse_qsl, urlsplit

from depute.core.hiding import PASSWORD_IN_ADDRESS, SHORTEST_SECRET, hide_each, spellings
from depute.mcp.entry import ServerConfig
from depute.workspace.sandbox.environment import looks_secret

_SHORTEST_PASSWORD = 4
_SWITCHES = ("true", "false", "none")


def hide_secrets(text: str, config: ServerConfig, environ: Mapping[str, str], keys: Collection[str]) -> str:
    """`keys` are the variables that hold providers' keys."""
    secrets = _secrets(config, environ, keys)
    return hide_each(text, {form for secret in secrets for form in spellings(secret.strip())})


def _secrets(config: ServerConfig, environ: Mapping[str, str], keys: Collection[str]) -> Iterator[str]:
    query = urlsplit(config.url).query
    tokens = [(name, value.rpartition(" ")[2]) for name, value in config.headers]
    given = [*config.substituted, *config.env, *tokens, *parse_qsl(query), ("", config.url), ("", query)]
    # Any of these may be a secret, whatever it is called.
    yield from (value for _, value in given if len(value) >= SHORTEST_SECRET and not value.startswith("/"))
    for shortest, named in (
        (_SHORTEST_PASSWORD, [*given, *_options(config)]),
        (SHORTEST_SECRET, environ.items()),
    ):
        for name, value in named:
            is_secret = name in keys or looks_secret(re.sub(r"\W", "_", name), value)
            if is_secret and len(value.strip()) >= shortest and value.lower() not in _SWITCHES:
                # A server may print only the token of `Bearer TOKEN`, or the password of an address.
                parts = [re.split(r"[\s=]", value)[-1], *re.findall(PASSWORD_IN_ADDRESS, value)]
                yield from (each for each in (value, *parts) if len(each) >= shortest)


def _options(config: ServerConfig) -> Iterator[tuple[str, str]]:
    """Each argument, with the name that `--name value` or `--name=value` gives it."""
    for before, argument in pairwise(config.command):
        if not argument.startswith("-"):
            yield before if before.startswith("-") and "=" not in before else "", argument
        elif "=" in argument:
            name, _, value = argument.partition("=")
            yield name, value
