"""The marketplaces that plugins can be installed from: depute's own, and then Claude Code's."""

import shutil
from pathlib import Path

from depute.core.errors import UsageError, did_you_mean
from depute.core.places import Places
from depute.plugins import git
from depute.plugins.catalog import Catalog
from depute.plugins.change import Change
from depute.plugins.claude import ClaudeStore
from depute.plugins.findings import FaultError, PluginError
from depute.plugins.inventory import is_id
from depute.plugins.sources import from_argument, is_local, shown
from depute.plugins.store import Market, Source, State, store_folder


class Markets:
    def __init__(self, places: Places, state: State) -> None:
        self._folder = store_folder(places)
        self._own = state.marketplaces
        self._claude = ClaudeStore(places)
        self._catalogs: dict[str, Catalog] = {}

    @property
    def names(self) -> list[str]:
        return sorted({*self._own, *self._claude.marketplaces})

    def check(self, name: str) -> None:
        if name not in self.names:
            hint = did_you_mean(name, self.names) or " Add it with `depute plugin marketplace add`."
            raise UsageError(f"There is no marketplace {name!r}.{hint}")

    def catalog(self, name: str) -> Catalog:
        """Raises `UsageError` or `FaultError`."""
        self.check(name)
        if not (market := self._own.get(name)):
            return self._claude.catalog(name)
        if name not in self._catalogs:
            path = self._folder / market.folder if market.folder else Path(market.source.location)
            self._catalogs[name] = Catalog(path, is_local=is_local(market.source))
        return self._catalogs[name]

    def origin(self, name: str) -> str:
        if market := self._own.get(name):
            return _described(market.source)
        source = self._claude.marketplaces[name].source
        return shown(str(source.get("repo") or source.get("url") or source.get("path") or ""))

    def resolve(self, written: str) -> str:
        """The id of a plugin that is on offer. Its marketplace may be left out where only one has it."""
        if "@" in written:
            name, _, marketplace = written.partition("@")
            self.catalog(marketplace).entry(name)
            return written
        offers, faults = {}, []
        for marketplace in self.names:
            try:
                offers[marketplace] = self.catalog(marketplace).entries
            except FaultError as error:
                faults.append(f"\n{error}")
        matches = [f"{written}@{marketplace}" for marketplace in offers if written in offers[marketplace]]
        if len(matches) > 1:
            raise UsageError(f"{written!r} could mean {' or '.join(matches)}.")
        if not matches:
            hint = did_you_mean(written, (name for each in offers.values() for name in each))
            hint = hint or " See `depute plugin marketplace add`."
            raise UsageError(f"No marketplace has a plugin {written!r}.{hint}{''.join(faults)}")
        return matches[0]


def add(change: Change, argument: str) -> Catalog:
    source = from_argument(argument, change.places.cwd)
    market, catalog = _fetched(change, source)
    if not is_id(f"any@{catalog.name}"):
        raise PluginError(f"A marketplace cannot be named {catalog.name}.")
    old = change.state.marketplaces.get(catalog.name)
    # Its plugins would otherwise be updated from a place that the user never installed them from.
    if old and old.source.location != source.location:
        raise UsageError(
            f"The marketplace {catalog.name} already comes from {_described(old.source)}. Remove it first."
        )
    change.state.marketplaces[catalog.name] = market
    return catalog


def refresh(change: Change, name: str) -> bool:
    """Whether there was a new commit."""
    old = _own(change, name)
    market, catalog = _fetched(change, old.source)
    if catalog.name != name:
        raise PluginError(
            f"The marketplace {name} now calls itself {catalog.name}. Remove it, and add it again."
        )
    if market.commit != old.commit or not (change.folder / old.folder).exists():
        change.state.marketplaces[name] = market
    return market.commit != old.commit


def remove(change: Change, name: str) -> list[str]:
    """Returns the plugins that go with it."""
    _own(change, name)
    del change.state.marketplaces[name]
    keys = [key for key in change.state.plugins if key.endswith(f"@{name}")]
    for key in keys:
        del change.state.plugins[key]
        change.switch(key, "user", None)
    return keys


def _own(change: Change, name: str) -> Market:
    Markets(change.places, change.state).check(name)
    if name not in change.state.marketplaces:
        raise UsageError(f"The marketplace {name} is Claude Code's, and depute does not change its files.")
    return change.state.marketplaces[name]


def _fetched(change: Change, source: Source) -> tuple[Market, Catalog]:
    if source.kind == "folder":
        return Market(source), Catalog(Path(source.location))
    commit = git.fetch(source, clone := change.scratch())
    shutil.rmtree(clone / ".git")
    try:
        catalog = Catalog(clone)
    except FaultError as error:
        raise PluginError(str(error).replace(f"{clone}/", f"{_described(source)}, ")) from None
    return Market(source, change.keep(clone, "marketplaces"), commit), catalog


def _described(source: Source) -> str:
    return shown(source.location) + (source.ref and f"#{source.ref}")
