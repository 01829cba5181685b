"""A call's arguments, as a person reads them."""

import json
from collections.abc import Mapping


def listed(arguments: Mapping[str, object], *, margin: str = "  ", indent: int | None = None) -> str:
    """One a line, with strings as they read and the rest as JSON, nested by `indent`.

    A value of several lines stands behind `margin`, so that none of them can pass for another argument.
    """

    def entry(name: str, value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, indent=indent, ensure_ascii=False)
        return f"{name}:\n{text}".replace("\n", f"\n{margin}") if "\n" in text else f"{name}: {text}"

    return "\n".join(entry(*each) for each in arguments.items())
