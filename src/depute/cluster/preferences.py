"""What goes to a worker of the settings that are the submitter's own, and not the project's."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from depute.cluster.papers import Preferences
from depute.core.layers import Layer
from depute.mcp.admission import allowing_groups
from depute.mcp.files import read_claude_state
from depute.runtime.setup import Setup

_DISABLED = "disabledMcpjsonServers"
_STAYING = ("env", "hooks", "enabledPlugins")


def preferences_of(setup: Setup) -> Preferences:
    """Blocks."""
    claude = setup.claude
    return Preferences(
        model=setup.environ.get("ANTHROPIC_MODEL", "").strip() or claude.model,
        effort=claude.effort,
        available_models=claude.available_models,
        excluded_instructions=tuple(claude.excluded_instructions),
        server_lists=_server_lists(setup),
    )


def _server_lists(setup: Setup) -> tuple[dict[str, list[Any]], ...]:
    def joined(key: str, layers: Sequence[Layer]) -> dict[str, list[Any]]:
        return {key: [each for layer in layers for each in layer.values.get(key) or ()]}

    state, layers = read_claude_state(setup.places), setup.claude.layers
    return (
        {_DISABLED: sorted(state.disabled | state.disabled_in_project)},
        joined(_DISABLED, layers) | joined("deniedMcpServers", layers),
        *(joined("allowedMcpServers", group) for group in allowing_groups(layers)),
    )


def layers_of(preferences: Preferences, sent_from: str, root: Path) -> list[Layer]:
    """For a worker whose checkout is at `root`. An untrusted list of servers can only narrow the worker's."""

    def layer(values: dict[str, Any], *, trusted: bool) -> Layer:
        source = "the submitter's settings"
        return Layer.parse(source, json.dumps(values), scope="user", anchor=root, trusted=trusted)

    excluded = [each.replace(sent_from, str(root)) for each in preferences.excluded_instructions]
    return [
        layer({"claudeMdExcludes": excluded}, trusted=True),
        *(layer(each, trusted=False) for each in preferences.server_lists),
    ]


def notices_on_settings(setup: Setup) -> Iterator[str]:
    """Of those that were made for this project or run. Variables may hold keys, and hooks name files here."""
    layers = (each for each in setup.claude.layers if each.scope in ("local", "flag") and each.trusted)
    if left := [f"{key} in {layer.source}" for layer in layers for key in _STAYING if layer.values.get(key)]:
        yield f"Workers do not get {'; '.join(left)}."
