"""Which servers the settings let start: `allowedMcpServers`, `deniedMcpServers` and their kin."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from depute.core.globs import fits_stars
from depute.core.layers import Layer
from depute.mcp.entry import Expander, ServerConfig, prefix_of

_URL_PATTERN = re.compile(r"(?:([^/]*)://)?([^/]*?)\.?(?::(\d+|\*))?(/.*)?", re.DOTALL)
_USUAL_PORTS = {"http": 80, "https": 443}


class _Pattern(Struct, frozen=True, rename="camel"):
    server_name: str = ""
    server_command: tuple[str, ...] = ()
    server_url: str = ""

    def fits_name(self, config: ServerConfig) -> bool:
        return bool(self.server_name) and prefix_of(self.server_name) == config.prefix

    def is_about_kind_of(self, config: ServerConfig) -> bool:
        return bool(self.server_url if config.url else self.server_command)

    def fits_target(self, config: ServerConfig, *, any_port: bool = False) -> bool:
        if not self.is_about_kind_of(config):
            return False
        if config.url:
            return _fits_url(self.server_url, config.url, any_port)
        return self.server_command == config.command


class Admission(Struct, frozen=True, kw_only=True):
    denied: tuple[_Pattern, ...] = ()
    allowed: tuple[tuple[_Pattern, ...], ...] = ()
    """A server must pass each of these lists."""
    plugins_only: bool = False

    def refusal(self, config: ServerConfig) -> str | None:
        if any(each.fits_name(config) or each.fits_target(config, any_port=True) for each in self.denied):
            return "deniedMcpServers names it"
        for patterns in self.allowed:
            # Anyone can give a server any name, so a name counts only where nothing stricter is listed.
            by_target = any(each.is_about_kind_of(config) for each in patterns)
            if not any(
                each.fits_target(config) if by_target else each.fits_name(config) for each in patterns
            ):
                return "allowedMcpServers does not name it"
        return None


def read_admission(layers: Sequence[Layer], variables: Mapping[str, str]) -> Admission:
    """Raises `UsageError`."""

    def patterns(key: str, among: Sequence[Layer]) -> tuple[_Pattern, ...]:
        return tuple(each for layer in among for each in _patterns(layer, key, Expander(variables)))

    managed = [layer for layer in layers if layer.scope == "managed"]
    locks = [layer.values.get("strictPluginOnlyCustomization") for layer in managed]
    return Admission(
        denied=patterns("deniedMcpServers", layers),
        allowed=tuple(patterns("allowedMcpServers", group) for group in allowing_groups(layers)),
        plugins_only=any(lock is True or (isinstance(lock, list) and "mcp" in lock) for lock in locks),
    )


def allowing_groups(layers: Sequence[Layer]) -> list[list[Layer]]:
    """Trusted lists add up. An untrusted one stands alone, so it can only narrow."""
    managed = [layer for layer in layers if layer.scope == "managed"]
    only_managed = any(layer.values.get("allowManagedMcpServersOnly") for layer in managed)
    allowing = [
        layer
        for layer in (managed if only_managed else layers)
        if layer.values.get("allowedMcpServers") is not None
    ]
    groups = [[each for each in allowing if each.trusted], *([each] for each in allowing if not each.trusted)]
    return [group for group in groups if group]


def _patterns(layer: Layer, key: str, expand: Expander) -> list[_Pattern]:
    try:
        entries = msgspec.convert(layer.values.get(key), list[_Pattern | str] | None) or []
    except msgspec.ValidationError as error:
        raise layer.error(key, f"{key!r} is not valid: {error}.") from None
    patterns = [_Pattern(each) if isinstance(each, str) else each for each in entries]
    if _Pattern() in patterns:
        raise layer.error(key, f"each entry of {key!r} needs a serverName, serverCommand or serverUrl.")
    return [
        _Pattern(each.server_name, tuple(map(expand, each.server_command)), expand(each.server_url))
        for each in patterns
    ]


def _fits_url(pattern: str, url: str, any_port: bool) -> bool:
    """Part by part, so that a `*` in the host cannot reach into the path."""
    match = _URL_PATTERN.fullmatch(pattern.strip())
    assert match
    scheme, host, port, path = match.groups()
    parts = urlsplit(url)
    usual_port = _USUAL_PORTS[parts.scheme]
    return (
        fits_stars((scheme or "*").lower(), parts.scheme)
        and fits_stars(host.lower().strip("[]"), (parts.hostname or "").removesuffix("."))
        and fits_stars(
            port or ("*" if any_port or host == "*" else str(usual_port)), str(parts.port or usual_port)
        )
        and any(fits_stars(unquote(path or "*"), _path(parts.path) + end) for end in ("", f"?{parts.query}"))
    )


def _path(written: str) -> str:
    """As the server will read it."""
    kept: list[str] = []
    for step in unquote(written).split("/")[1:]:
        if step == "..":
            del kept[-1:]
        elif step != ".":
            kept.append(step)
    return "/" + "/".join(kept)
