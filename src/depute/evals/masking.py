"""Keeping secrets, and all that differs between machines and runs, out of a recording."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from depute.core.hiding import PASSWORD_IN_ADDRESS
from depute.workspace.sandbox.environment import looks_secret

PLACEHOLDER = re.compile(r"<<depute ([^<>\n]+)>>")

# A shorter value, such as "true" or a local server's stand-in for a key, turns up in text by chance.
_SHORTEST_SECRET = 7


class Mask:
    def __init__(self, environ: Mapping[str, str], key_variables: Collection[str]) -> None:
        self._names: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._patterns: dict[str, str] = {}
        for name, value in environ.items():
            if name in key_variables or looks_secret(name, value):
                parts = (value, *value.splitlines(), *re.findall(PASSWORD_IN_ADDRESS, value))
                for secret in (part for each in parts if len(part := each.strip()) >= _SHORTEST_SECRET):
                    self._learn("secret", secret, "{}")

    def add_folder(self, name: str, folder: Path) -> None:
        """One that is the same on every machine stays as it is."""
        if folder not in (Path("/"), Path("/tmp")):
            self._values[name] = str(folder)
            self._learn(name, str(folder), r"(?:(?<![\w.-])|(?<=\\[nt])){}(?![\w-])")

    def add(self, name: str, value: str) -> None:
        self._values[name] = value
        self._learn(name, value, "{}")

    def hide(self, text: str) -> str:
        present = sorted((each for each in self._names if each in text), key=len, reverse=True)
        pattern = "|".join(self._patterns[each] for each in present)
        return re.sub(pattern, lambda match: f"<<depute {self._names[match[0]]}>>", text) if present else text

    def restore(self, text: str, *, in_json: bool = False) -> str:
        """Gives this run's paths and ids. A secret stays hidden."""

        def value(match: re.Match[str]) -> str:
            found = self._values.get(match[1], match[0])
            return json.dumps(found)[1:-1] if in_json else found

        return PLACEHOLDER.sub(value, text)

    def _learn(self, name: str, value: str, frame: str) -> None:
        in_json = (json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
        spellings = {value, *in_json}
        for spelling in spellings | {each.replace("/", "\\/") for each in spellings}:
            self._names.setdefault(spelling, name)
            self._patterns.setdefault(spelling, frame.format(re.escape(spelling)))
