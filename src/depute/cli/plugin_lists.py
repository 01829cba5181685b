"""The output of `depute plugin list` and `depute plugin marketplace list`."""

from collections.abc import Sequence
from typing import Any

from depute.cli.terminal import say, say_json, warn, width
from depute.core.places import Places
from depute.core.text import counted, one_line, well_formed
from depute.plugins.catalog import Catalog
from depute.plugins.findings import FaultError
from depute.plugins.inventory import Inventory
from depute.plugins.markets import Markets
from depute.plugins.store import read_state
from depute.runtime.places import find_places
from depute.settings.layers import SOURCES, read_layers
from depute.settings.trust import is_trusted
from depute.views.columns import filled

_Row = dict[str, Any]


def take_inventory(places: Places) -> Inventory:
    """Loads no plugin, so a broken one can still be listed and disabled."""
    return Inventory(places, read_layers(places, None, SOURCES, trusted=is_trusted(places)))


def show_plugins(*, as_json: bool) -> None:
    inventory = take_inventory(find_places())
    rows = [_plugin(inventory, key) for key in inventory.ids()]
    columns = ("id", "version", "scope", "state", "installed_by", "description")
    _show(rows, columns, "No plugins are installed. See `depute plugin install`.", as_json=as_json)
    for fault in inventory.claude.faults:
        warn(fault)


def _plugin(inventory: Inventory, key: str) -> _Row:
    installed, switch, wanted = (
        inventory.find(key),
        inventory.switches.get(key),
        inventory.if_trusted.get(key),
    )
    reading = installed and inventory.read(installed)
    if not reading or reading.errors:
        state = "broken" if reading else "missing"
    else:
        state = (
            "enabled" if switch and switch.is_on else "untrusted" if wanted and wanted.is_on else "disabled"
        )
    return {
        "id": key,
        "name": reading.name if reading else key.partition("@")[0],
        "version": installed and installed.version,
        "description": reading and reading.description,
        "scope": installed and installed.scope,
        "enabled": bool(switch and switch.is_on),
        "state": state,
        "switched_by": switch and switch.source,
        "installed_by": installed and installed.by,
        "path": installed and str(installed.root),
        "problems": [str(each) for each in reading.findings] if reading else [],
    }


def show_marketplaces(*, as_json: bool) -> None:
    state = read_state(places := find_places())
    markets, rows = Markets(places, state), []
    for name in markets.names:
        catalog, own = _catalog(markets, name), state.marketplaces.get(name)
        count = len(catalog.entries) if isinstance(catalog, Catalog) else 0
        rows.append(
            {
                "name": name,
                "source": markets.origin(name),
                "commit": (own and own.commit) or None,
                "added_by": "depute" if own else "Claude Code",
                "plugins": count if as_json else counted(count, "plugin"),
                "problems": [catalog]
                if isinstance(catalog, str)
                else [str(each) for each in catalog.findings],
            }
        )
    empty = "There are no marketplaces. See `depute plugin marketplace add`."
    _show(rows, ("name", "plugins", "added_by", "source"), empty, as_json=as_json)


def show_offers(*, as_json: bool) -> None:
    places = find_places()
    markets, rows = Markets(places, read_state(places)), []
    for marketplace in markets.names:
        if isinstance(catalog := _catalog(markets, marketplace), str):
            warn(catalog)
            continue
        for name, entry in catalog.entries.items():
            about = {key: str(entry.values.get(key) or "") or None for key in ("version", "description")}
            rows.append({"id": f"{name}@{marketplace}", **about})
    empty = "No plugins are on offer. See `depute plugin marketplace add`."
    _show(rows, ("id", "version", "description"), empty, as_json=as_json)


def _catalog(markets: Markets, name: str) -> Catalog | str:
    try:
        return markets.catalog(name)
    except FaultError as error:
        return str(error)


def _show(rows: list[_Row], columns: Sequence[str], empty: str, *, as_json: bool) -> None:
    if as_json:
        say_json([{key: _encodable(value) for key, value in row.items()} for row in rows])
        return
    if not rows:
        warn(empty)
    cells = [[one_line(row[key] or "-", 210) for key in columns[:-1]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row, texts in zip(rows, cells, strict=True):
        start = "  ".join([*map(str.ljust, texts, widths), ""])
        say(filled(start, row[columns[-1]] or "", width()).rstrip())
        for problem in row.get("problems", ()):
            say(f"    {one_line(problem, 1000)}")


def _encodable(value: Any) -> Any:
    if isinstance(value, list):
        return [well_formed(each) for each in value]
    return well_formed(value) if isinstance(value, str) else value
