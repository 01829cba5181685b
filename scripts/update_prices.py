"""Rewrites the shipped table of windows and prices from the installed genai-prices.

Run `pip install --upgrade genai-prices`, then `python scripts/update_prices.py`, and commit the result.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

import msgspec
from genai_prices import types
from genai_prices.data import providers

from depute.core.model import FREE, Price
from depute.providers.facts import TABLE

# For each source: the prefix of its rows, and the ids to take. A maker's rows apply at any address, so they
# leave out open models, which every host prices for itself.
SOURCES = {
    "anthropic": ("", r"claude-"),
    "openai": ("", r"gpt-\d|gpt-chat|o\d|codex"),
    "google": ("", r"gemini-"),
    "openrouter": ("openrouter:", r"[\w.-]+/"),
}
NOT_FOR_AGENTS = re.compile(r"audio|embed|image|live|realtime|transcribe|tts|:batch|\.ft-")
RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
}


def names(clause: types.MatchLogic) -> Iterator[str]:
    """The ids that a rule spells out. Its patterns are left out, lest a dearer model match one."""
    match clause:
        case types.ClauseOr():
            for inner in clause.or_:
                yield from names(inner)
        case types.ClauseEquals():
            yield clause.equals


def convert(listed: types.ModelPrice) -> Price | None:
    """Of several tiers, the dearest applies from the first threshold, so that no cost is understated."""
    base, long, thresholds = {}, {}, []
    for ours, theirs in RATES.items():
        rate = vars(listed).get(theirs)
        if isinstance(rate, types.TieredPrices):
            base[ours] = float(rate.base)
            long[ours] = float(max(tier.price for tier in rate.tiers))
            thresholds.append(rate.tiers[0].start)
        elif rate is not None:
            base[ours] = long[ours] = float(rate)
    if not {"input", "output"} <= base.keys():
        return None
    return Price(**base, long_after=min(thresholds), long=Price(**long)) if thresholds else Price(**base)


def price_of(model: types.ModelInfo) -> Price | None:
    """A release is in use for months, so a rise that is announced counts already."""
    if model.id.endswith(":free"):
        return FREE
    now = datetime.now(UTC)
    prices = [convert(model.get_prices(when)) for when in (now, now + timedelta(days=180))]
    return max(filter(None, prices), key=lambda price: price.input + price.output, default=None)


def compact(price: Price) -> dict[str, object]:
    fields = {name: value for name, value in msgspec.structs.asdict(price).items() if value is not None}
    return fields | {"long": compact(price.long)} if price.long else fields


def rows() -> dict[str, str]:
    table = {}
    for provider in providers:
        if provider.id not in SOURCES:
            continue
        prefix, wanted = SOURCES[provider.id]
        for model in provider.models:
            price = price_of(model)
            row = msgspec.json.encode([model.context_window, price and compact(price)]).decode()
            for name in (model.id.removesuffix("-latest"), *names(model.match)):
                if price and re.match(wanted, name) and not NOT_FOR_AGENTS.search(name):
                    table.setdefault(prefix + name, row)
    return table


def main() -> None:
    heading = (
        "# A model, then its window and its prices in US dollars a million tokens.\n"
        f"# Made by scripts/update_prices.py from genai-prices {version('genai-prices')}"
        " (https://github.com/pydantic/genai-prices),\n"
        "# which is under the MIT licence, copyright Pydantic Services Inc.\n"
    )
    lines = [f"{name}\t{row}\n" for name, row in sorted(rows().items())]
    TABLE.write_text(heading + "".join(lines), encoding="utf-8")
    print(f"Wrote {len(lines)} models to {TABLE}")


if __name__ == "__main__":
    main()
