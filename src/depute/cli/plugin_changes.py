"""The `depute plugin` commands that change something."""

import signal
import sys
from collections.abc import Callable, Collection, Iterable, Sequence

from depute.cli.plugin_lists import take_inventory
from depute.cli.terminal import say, warn
from depute.core.errors import DeputeError, UsageError, did_you_mean
from depute.core.text import counted, one_line
from depute.plugins import markets
from depute.plugins.change import changing
from depute.plugins.installing import Installer
from depute.plugins.inventory import Inventory
from depute.plugins.store import Scope, read_state
from depute.runtime.places import find_places
from depute.settings.layers import read_layers


class Commands:
    def __init__(self) -> None:
        self._places = find_places()
        self._refreshed: set[str] = set()
        # So that git is stopped, and half-made folders go.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))

    def install(self, names: Sequence[str], scope: Scope) -> None:
        take_inventory(self._places)  # A bad settings file stops this before it changes anything.
        with changing(self._places, warn) as change:
            installer = Installer(change)
            for name in names:
                installer.install(name, scope)
        inventory = take_inventory(self._places)
        for key in dict.fromkeys(installer.done):
            say(f"Installed {key} {one_line(change.state.plugins[key].version, 40)} in {scope} scope.")
            if change.switches(scope).get(key):
                _confirm(key, inventory, is_on=True)
            else:
                warn(f"{key} starts disabled. See `depute plugin enable`.")

    def uninstall(self, name: str, scope: Scope | None) -> None:
        with changing(self._places, warn) as change:
            key = self._own(name, change.state.plugins)
            use = Installer(change).uninstall(key, scope)
        say(f"Uninstalled {key} from {use.scope} scope.")

    def switch(self, name: str, scope: Scope | None, *, is_on: bool) -> None:
        inventory = take_inventory(self._places)
        key = _among(name, inventory.ids())
        installed = inventory.find(key)
        if is_on and not installed:
            raise UsageError(f"{key} is not installed here. See `depute plugin install`.")
        scope = scope or (installed.scope if installed else "user")
        with changing(self._places, warn) as change:
            change.switch(key, scope, is_on)
        say(f"{'Enabled' if is_on else 'Disabled'} {key} in {scope} scope.")
        _confirm(key, take_inventory(self._places), is_on=is_on)

    def update(self, names: Sequence[str]) -> int:
        installed = read_state(self._places).plugins
        keys = [self._own(name, installed) for name in names] or list(installed)
        return _each(keys, lambda key: self._update(key, is_last=key == keys[-1]), "plugins")

    def _update(self, key: str, *, is_last: bool) -> None:
        marketplace = key.partition("@")[2]
        with changing(self._places, warn, is_last=is_last) as change:
            old = change.state.plugins[self._own(key, change.state.plugins)]
            if marketplace in change.state.marketplaces.keys() - self._refreshed:
                markets.refresh(change, marketplace)
            installer = Installer(change)
            installer.update(key)
        self._refreshed.add(marketplace)
        new = change.state.plugins[key]
        versions = " to ".join(dict.fromkeys(one_line(each.version, 40) for each in (old, new)))
        say(f"{key} is up to date." if new == old else f"Updated {key}: {versions}.")
        for needed in installer.done[1:]:
            say(f"Installed {needed}, which it depends on.")

    def add_marketplace(self, source: str) -> None:
        for layer in read_layers(self._places, None, (), trusted=False):
            if layer.values.get("blockedMarketplaces") or "strictKnownMarketplaces" in layer.values:
                raise UsageError(
                    f"{layer.source} limits marketplaces, in a way that depute cannot check. "
                    "Add it in Claude Code, and depute will find it."
                )
        with changing(self._places, warn) as change:
            catalog = markets.add(change, source)
        say(f"Added the marketplace {catalog.name}, with {counted(len(catalog.entries), 'plugin')}.")
        for finding in catalog.findings:
            warn(f"An entry is left out. marketplace.json:{finding.line}: {finding.message}")

    def update_marketplaces(self, names: Sequence[str]) -> int:
        def refresh(name: str) -> None:
            with changing(self._places, warn) as change:
                is_new = markets.refresh(change, name)
            say(f"Updated the marketplace {name}." if is_new else f"The marketplace {name} is up to date.")

        return _each(names or read_state(self._places).marketplaces, refresh, "marketplaces")

    def remove_marketplace(self, name: str) -> None:
        with changing(self._places, warn) as change:
            keys = markets.remove(change, name)
        say(f"Removed the marketplace {name}{', and uninstalled ' if keys else ''}{', '.join(keys)}.")

    def _own(self, name: str, installed: Collection[str]) -> str:
        try:
            return _among(name, installed)
        except UsageError:
            if _matches(name, installed) or not _matches(name, take_inventory(self._places).claude.records):
                raise
        raise UsageError(
            f"Claude Code installed {name}, and depute does not change its files. "
            "`depute plugin disable` switches it off, and `depute plugin install` makes a copy for depute."
        )


def _confirm(key: str, inventory: Inventory, *, is_on: bool) -> None:
    """Says so where the switch that was just set does not decide."""
    switch, wanted = inventory.switches.get(key), inventory.if_trusted.get(key)
    if bool(switch and switch.is_on) == is_on or not wanted:
        return
    if wanted.is_on == is_on:
        warn("This folder is not trusted, so that has no effect yet. See `depute trust`.")
    else:
        warn(f"{wanted.source} still {'disables' if is_on else 'enables'} it, and takes precedence.")


def _matches(name: str, keys: Iterable[str]) -> list[str]:
    return [key for key in keys if name in (key, key.partition("@")[0])]


def _among(name: str, keys: Collection[str]) -> str:
    matches = _matches(name, keys)
    if len(matches) > 1:
        raise UsageError(f"{name!r} could mean {' or '.join(matches)}.")
    if not matches:
        hint = did_you_mean(name, keys if "@" in name else (key.partition("@")[0] for key in keys))
        raise UsageError(f"No plugin {name!r} is installed.{hint} `depute plugin list` shows them all.")
    return matches[0]


def _each(names: Collection[str], step: Callable[[str], None], plural: str) -> int:
    """One failure does not hold up the rest. Returns the exit status."""
    if not names:
        warn(f"depute has no {plural} of its own.")
    status = 0
    for name in names:
        try:
            step(name)
        except DeputeError as error:
            warn(str(error))
            status = max(status, 2 if isinstance(error, UsageError) else 1)
    return status
