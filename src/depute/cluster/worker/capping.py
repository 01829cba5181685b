"""The setup under which a worker runs a submitted agent: what the charter asks, within what it allows."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from depute.cluster.papers import Charter, SentAgent, SentRule
from depute.core.agent import MODES, Agent, Mode
from depute.core.errors import UsageError
from depute.core.rules import PlacedRule, Rule, Rules
from depute.core.settings import Limits
from depute.definitions.definition import Definition
from depute.definitions.roster import Library
from depute.runtime.setup import Setup
from depute.runtime.staging import moved_rules
from depute.runtime.variables import is_switched_off
from depute.workspace.changes.record import CLONED

_DEFAULT_LIMITS = asdict(Limits())
_NEEDS_TRUST = "because the worker was started without --trust"


class Capper(Struct, frozen=True, kw_only=True):
    own: Setup
    """The worker's, from its flags and its user's settings."""
    charter: Charter
    store: Path

    @property
    def trusts(self) -> bool:
        """Whether submitters may loosen anything."""
        return bool(self.own.options.get("trust"))

    @property
    def limits(self) -> Limits:
        """A limit that the worker has left at its default caps nothing."""
        asked = {name: self.charter.limits.get(name, default) for name, default in _DEFAULT_LIMITS.items()}
        return msgspec.convert(asked | self._lowered, Limits)

    @property
    def unpriced_tokens(self) -> int:
        """The submitter's `max_tokens` lifts its own limit on them, but not the worker's."""
        return self._capped("unpriced_tokens", self.limits.max_tokens or self.limits.unpriced_tokens)

    @property
    def _caps(self) -> dict[str, float]:
        own = asdict(self.own.settings.limits).items()
        return {
            name: most for name, most in own if most != _DEFAULT_LIMITS[name] and name != "heartbeat_seconds"
        }

    @property
    def _lowered(self) -> dict[str, float]:
        asked = _DEFAULT_LIMITS | self.charter.limits
        return {name: most for name, most in self._caps.items() if (was := asked[name]) is None or most < was}

    def _capped(self, name: str, asked: int) -> int:
        return int(min(asked, self._caps.get(name, asked)))

    def on_trust(self, *, is_the_submitters: bool) -> str:
        """Where the usual advice, to trust the folder, is not enough."""
        if not is_the_submitters:
            return "A repository that an item names is never trusted."
        if self.charter.origin.startswith(CLONED) and not self.charter.is_trusted:
            return "A schedule is trusted only when it is added, and only for its branch's own upstream."
        return "" if self.trusts else "On a cluster, trust also takes `depute worker --trust`."

    def apply(self, setup: Setup, root: Path, also: SentAgent | None) -> Setup:
        """To what the checkout at `root` gave under `options`. Blocks."""
        own, charter, preferred = self.own, self.charter, self.charter.preferences
        # The checkout's own agents were sent if they count, and a stranger's must not hide a bundled one.
        library = Library(
            setup.places,
            list(map(self._defined, filter(None, (also, *charter.agents)))),
            (),
            switched_off=partial(is_switched_off, setup.environ),
        )
        return replace(
            setup,
            library=library,
            roster=library.scan(),
            rules=setup.rules + self._rules(root),
            pool=self._pool(),
            claude=replace(
                setup.claude,
                mode=self._standing_mode(setup.claude.mode),
                model=preferred.model or setup.claude.model,
                effort=preferred.effort or setup.claude.effort,
                base_ref=None,
            ),
            environ={**setup.environ, "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},  # Its notes would stay here.
            settings=replace(
                own.settings,
                limits=self.limits,
                undo=True,  # The snapshots are what another worker goes on from.
                writable=(*own.settings.writable, *(charter.writable if self.trusts else ())),
            ),
            subagent_turns=self._capped("max_turns", charter.subagent_turns),
            notices=(*setup.notices, *self._notices()),
        )

    def options(self) -> dict[str, Any]:
        """Raises `UsageError`."""
        own, asked = self.own.options, self.charter.options
        model = asked.get("model") or self.charter.model
        for name in filter(None, (model, asked.get("fallback_model"))):
            self.check_model(name)
        return {
            **own,
            **asked,
            "model": model or own.get("model"),
            "permission_mode": self._mode_cap or asked.get("permission_mode"),
            "max_tokens": self.limits.max_tokens,
            "isolation": "worktree",
        }

    def check_model(self, name: str) -> None:
        if name.strip().lower().startswith("local:") and not self.trusts:
            raise UsageError(f"The model {name} cannot be used, {_NEEDS_TRUST}.")

    @property
    def _asked_mode(self) -> Mode:
        asked: Mode | None = self.charter.options.get("permission_mode") or self.charter.mode
        return asked or self.charter.options.get("default_mode", "auto")

    @property
    def _mode_cap(self) -> Mode | None:
        """The worker's mode, where that binds. As a flag, it keeps an agent's file from loosening it."""
        if cap := self.own.options.get("permission_mode") or self.own.claude.mode:
            return cap if MODES.index(cap) <= MODES.index(self._asked_mode) else None
        return "auto" if self._asked_mode == "bypassPermissions" else None

    def _standing_mode(self, read_here: Mode | None) -> Mode | None:
        is_stricter = read_here and MODES.index(read_here) < MODES.index(self.charter.mode or "auto")
        return read_here if is_stricter else self.charter.mode

    def _defined(self, sent: SentAgent) -> Definition:
        fields = dict(sent.fields)
        if turns := fields.get("max_turns"):  # A trusted file may ask for more than the run's limit.
            fields["max_turns"] = self._capped("max_turns", turns)
        return Definition(
            name=sent.name,
            agent=Agent(**fields),
            scope="flag" if self.trusts and sent.is_trusted else "project",
            path=Path(sent.path) if sent.path else None,
            problems=sent.problems,
            is_manual=sent.is_manual,
        )

    def _rules(self, root: Path) -> Rules:
        charter = self.charter
        allow = charter.allow if self.trusts and not self.own.claude.only_managed_rules_allow else ()
        theirs = replace(
            self.own.places,
            root=Path(charter.root),
            cwd=Path(charter.root, charter.subfolder),
            home=Path(charter.home),
            extra_dirs=(),
        )
        rules = Rules(_placed(allow), _placed(charter.ask), _placed(charter.deny))
        return moved_rules(rules, theirs, root, is_in_reach=False)

    def _pool(self) -> tuple[PlacedRule, ...] | None:
        own, asked = self.own.pool, None if self.charter.pool is None else _placed(self.charter.pool)
        if own is None or asked is None:
            return asked if own is None else own
        pairs = [(one, other) for one in own for other in asked]
        both = [*pairs, *((other, one) for one, other in pairs)]
        return tuple(dict.fromkeys(narrow for wide, narrow in both if wide.rule.names(narrow.rule.tool)))

    def _notices(self) -> Iterator[str]:
        if lowered := self._lowered:
            yield f"A worker lowers {', '.join(f'{name} to {most:,.12g}' for name, most in lowered.items())}."
        if (cap := self._mode_cap) and cap != self._asked_mode:
            yield f"A worker allows no mode beyond {cap}, so agents do not run in {self._asked_mode}."
        if self.charter.allow and not self.trusts:
            yield f"Your allow rules are left out, {_NEEDS_TRUST}."
        if self.charter.writable and not self.trusts:
            yield f"Your setting `writable` is left out, {_NEEDS_TRUST}."


def _placed(rules: Iterable[SentRule]) -> tuple[PlacedRule, ...]:
    return tuple(
        PlacedRule(Rule(each.tool, each.specifier), each.source, Path(each.anchor)) for each in rules
    )
