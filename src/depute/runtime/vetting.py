"""Which hooks may run. A guard that would be left out keeps the agent from running at all."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from depute.core.layers import Layer
from depute.hooks.hook import GUARD, CommandHandler, Hooks
from depute.hooks.reading import HookReader, Reading
from depute.plugins.loading import PluginList
from depute.runtime.options import Options
from depute.settings.claude import ClaudeSettings

_AWAY_FROM_THE_PROJECT = (
    "This folder is not trusted, so your hooks start in an empty one, where a relative path finds nothing. "
    "See `depute trust`."
)


class Vetted(Struct, frozen=True):
    hooks: Hooks = Hooks()
    notices: tuple[str, ...] = ()
    refusal: str | None = None
    needs_trust: bool = False
    """Whether that is the reason for `refusal`."""

    def __add__(self, other: "Vetted") -> "Vetted":
        refusing = self if self.refusal else other
        return replace(refusing, hooks=self.hooks + other.hooks, notices=self.notices + other.notices)


class Vetter(Struct, frozen=True, kw_only=True):
    runs_managed: bool
    runs_others: bool
    runs_the_projects: bool

    @classmethod
    def of(cls, options: Options, claude: ClaudeSettings) -> Self:
        """Only an organisation can switch its own hooks off."""
        runs_managed = not claude.flag("disableAllHooks", managed=True)
        runs_others = not (
            options.get("no_hooks")
            or options.get("bare")
            or claude.flag("disableAllHooks")
            or claude.flag("allowManagedHooksOnly", managed=True)
        )
        return cls(
            runs_managed=runs_managed,
            runs_others=runs_others,
            runs_the_projects=runs_others and not options.get("no_project_hooks"),
        )

    def vet_files(self, layers: Iterable[Layer], plugins: PluginList, root: Path, *, trusted: bool) -> Vetted:
        vetted = sum((*self._of_plugins(plugins, root), *map(self._of_layer, layers)), Vetted())
        runs_commands = any(isinstance(hook.handler, CommandHandler) for hook in vetted.hooks.all)
        return vetted + Vetted(notices=(_AWAY_FROM_THE_PROJECT,) * (runs_commands and not trusted))

    def _of_layer(self, layer: Layer) -> Vetted:
        if not (written := layer.values.get("hooks")):
            return Vetted()
        reading = HookReader(
            layer.place_of, layer.anchor, folder=layer.anchor if layer.is_the_projects else None
        ).read(written)
        return self.vet(reading, layer.source, layer.scope, trusted=layer.trusted, is_settings=True)

    def _of_plugins(self, plugins: PluginList, root: Path) -> Iterator[Vetted]:
        for plugin in (*plugins.plugins, *plugins.untrusted):
            trusted = plugin in plugins.plugins
            for file in plugin.hooks:
                reading = HookReader(file.place_of, root, plugin).read(file.values)
                yield self.vet(reading, file.source, "plugin" if trusted else "project", trusted=trusted)

    def vet(
        self, reading: Reading, source: str, scope: str | None, *, trusted: bool, is_settings: bool = False
    ) -> Vetted:
        is_the_projects = scope in ("project", "local")
        runs = self.runs_the_projects if is_the_projects else self.runs_others
        if not (self.runs_managed if scope == "managed" else runs) or not (
            reading.hooks.all or reading.skipped
        ):
            return Vetted()
        if not trusted:
            return _untrusted(reading, source)
        waiver = "--no-project-hooks" if is_the_projects else "--no-hooks"
        way_out = "" if scope == "managed" else f" To run without it, pass {waiver}."
        fatal = [each for each in reading.skipped if each.is_guard or (each.is_mistake and is_settings)]
        return Vetted(
            reading.hooks,
            (*(each.message for each in reading.skipped if each not in fatal), *reading.doubts()),
            fatal[0].message + way_out if fatal else None,
        )


def _untrusted(reading: Reading, source: str) -> Vetted:
    if any(hook.event == GUARD for hook in reading.hooks.all) or any(
        each.is_guard for each in reading.skipped
    ):
        return Vetted(
            refusal=f"{source} has a PreToolUse hook, which cannot run because this folder is not trusted. "
            "Pass --trust to run it, or --no-project-hooks to go without that guard.",
            needs_trust=True,
        )
    return Vetted(notices=(f"This folder is not trusted, so depute left out the hooks of {source}.",))
