"""The way in to this package: choose a model by name, then open it."""

import asyncio
import copy
import importlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from depute.core.calling import end_tasks
from depute.core.errors import UsageError
from depute.core.events import Progress
from depute.core.model import Model, SearchTerms
from depute.core.settings import ModelSettings, Settings
from depute.providers import known
from depute.providers.available import Available
from depute.providers.choosing import Choice, Chooser, choice
from depute.providers.clouds import names
from depute.providers.endpoint import locate
from depute.providers.facts import cloud_model_info, model_info

if TYPE_CHECKING:
    from depute.providers.connection import Connection

__all__ = ["Choice", "Providers"]


class Providers:
    """Until a model is opened, this does no I/O and imports no HTTP client."""

    def __init__(
        self,
        settings: Settings,
        environ: Mapping[str, str],
        cache: Path,
        progress: Callable[[Progress], None],
        *,
        available: Sequence[str] | None = None,
    ) -> None:
        """`available` is Claude Code's `availableModels`, which binds Claude models alone."""
        self._settings = settings
        self._environ = environ
        self._cache = cache
        self._progress = progress
        self._providers = known.configured(settings)
        self._chooser = Chooser(self._providers, environ)
        self._available = Available(available, self._providers, self._chooser)
        self._in_use: set[str] = set()
        self._connections: dict[tuple[str, str | None], Connection] = {}
        self._connecting = {name: asyncio.Lock() for name in self._providers}
        self._models: dict[tuple[str, str], asyncio.Task[Model]] = {}
        self._closing = AsyncExitStack()
        self._key_variables = known.key_variables(self._providers)

    def narrowed(self, available: Sequence[str] | None) -> Self:
        """With the same connections and limiters, and bound by a second `availableModels`."""
        if available is None:
            return self
        narrow = copy.copy(self)
        narrow._available = Available(available, self._providers, self._chooser, self._available)
        return narrow

    @property
    def key_variables(self) -> frozenset[str]:
        """Every variable that may hold a provider's key.

        The user's identity on a cloud is one only once a model that signs in with it has been chosen.
        Until then it is an ordinary credential, which an approved `aws s3 ls` needs.
        """
        signed_in = (
            each
            for each in self._providers.values()
            if each.name in self._in_use and each.signs_in(self._environ)
        )
        return self._key_variables.union(*(each.cloud.identity_variables for each in signed_in if each.cloud))

    def main(self, flag: str | None, claude_setting: str | None = None) -> Choice:
        """The main model. `claude_setting` is Claude Code's `model`, which counts only for Claude."""
        return self._using(
            self._available.main(*self._chooser.main(flag, self._settings.model, claude_setting))
        )

    def for_agent(
        self,
        main: Choice,
        wanted: str | None,
        *,
        may_change_provider: bool,
        follows_subagent_variable: bool = True,
    ) -> Choice:
        """The model of an agent whose file says `wanted`. The warnings are those of this choice alone."""
        chosen = self._chooser.for_agent(
            main,
            wanted,
            may_change_provider=may_change_provider,
            follows_subagent_variable=follows_subagent_variable,
        )
        return self._using(self._available.for_agent(chosen, main))

    def overruling_variable(self, wanted: str | None, *, follows_subagent_variable: bool) -> str | None:
        return self._chooser.overruling_variable(wanted, follows_subagent_variable=follows_subagent_variable)

    def search_terms(self, choice: Choice) -> SearchTerms | None:
        """The most that one search by this model's provider costs, or None where it has no search."""
        provider = self._providers.get(choice.provider)
        if provider is None or provider.search is None:
            return None
        if provider.serves_claude:
            return provider.search if provider.protocol == "anthropic" else None
        try:
            endpoint = locate(provider, self._environ, needs_key=False)
        except UsageError:
            return None
        return provider.search if endpoint.official and endpoint.protocol == "responses" else None

    def fallback(self, name: str, failed: Choice) -> Choice:
        """An alias stays on the cloud that the user chose."""
        if self._providers[failed.provider].cloud and ":" not in name:
            return self._using(self._available.require(self._chooser.beside(failed, name)))
        return self.main(name)

    async def offers(self) -> list[Choice]:
        """What would work now: each provider with a key, a running Ollama's models, and the embedded one."""
        try:
            connection = await self._connection("ollama")
        except UsageError:
            installed = []
        else:
            from depute.providers import ollama

            installed = [choice("ollama", model) for model in await ollama.installed(connection)]
        keyed = (self._available.default(each) for each in self._chooser.with_keys())
        return [*filter(None, keyed), *installed, choice(known.LOCAL)]

    async def open(self, choice: Choice) -> Model:
        """Raises `UsageError` for missing credentials or address, `ModelError` if Ollama cannot serve it."""
        self._using(self._available.require(choice))  # A resumed run brings choices of its own.
        key = choice.provider, choice.model
        task = self._models.get(key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._models[key] = asyncio.create_task(self._open(choice))
        # Callers share one opening, so cancelling one of them must not cancel it for the rest.
        return await asyncio.shield(task)

    async def aclose(self) -> None:
        tasks = list(self._models.values())
        self._models.clear()
        await end_tasks(*tasks)
        self._connections.clear()
        await self._closing.aclose()

    def _using(self, chosen: Choice) -> Choice:
        self._in_use.add(chosen.provider)
        return chosen

    async def _open(self, choice: Choice) -> Model:
        models = self._settings.models
        own = models.get(f"{choice.provider}:{choice.model}") or models.get(choice.name) or ModelSettings()
        if self._providers[choice.provider].cloud:
            return await self._open_on_cloud(choice, own)
        if choice.provider == known.LOCAL:
            return await self._open_local(choice, own)
        connection = await self._connection(choice.provider)
        from depute.providers import ollama, remote

        window = sees_images = None
        if choice.provider == "ollama":
            self._progress(Progress(f"Loading {choice.model} in Ollama"))
            window = await ollama.window_in_force(connection, choice.model)
            sees_images = await ollama.sees_images(connection, choice.model)
        info = await asyncio.to_thread(model_info, choice, own, window, sees_images)
        return remote.RemoteModel(choice.model, info, connection)

    async def _open_on_cloud(self, choice: Choice, own: ModelSettings) -> Model:
        cloud = choice.provider
        variable = known.first_set(self._environ, names.region_variables(cloud, choice.model))
        connection = await self._connection(cloud, variable)
        from depute.providers import remote

        region = connection.endpoint.region
        served = names.served_as(cloud, choice.model, region, self._environ)
        info = await asyncio.to_thread(cloud_model_info, choice, own, names.surcharge(cloud, served, region))
        return remote.RemoteModel(served, info, connection)

    async def _open_local(self, choice: Choice, own: ModelSettings) -> Model:
        await _load("local")
        from depute.providers.local import open_local

        model = await open_local(
            choice.model or None,
            cache=self._cache,
            settings=own,
            environ=self._environ,
            progress=self._progress,
        )
        self._closing.push_async_callback(model.aclose)
        return model

    async def _connection(self, name: str, region_variable: str | None = None) -> "Connection":
        """One for each provider and region, so that all of its models share a limiter and a sign-in."""
        key = name, self._environ.get(region_variable or "")
        async with self._connecting[name]:
            if key not in self._connections:
                self._connections[key] = await self._connect(self._providers[name], region_variable)
                self._closing.push_async_callback(self._connections[key].aclose)
        return self._connections[key]

    async def _connect(self, provider: known.Provider, region_variable: str | None) -> "Connection":
        if provider.cloud:
            await _load("remote", "clouds.access")
            from depute.providers.clouds.access import connect

            return await connect(provider, region_variable, self._environ, self._settings.limits)
        endpoint = await asyncio.to_thread(locate, provider, self._environ)
        await _load("remote", "ollama")
        from depute.providers.connection import Connection

        return Connection(endpoint, self._settings.limits)


async def _load(*modules: str) -> None:
    """Imports on a thread: an HTTP client or an inference engine takes long enough to freeze the screen."""
    for module in modules:
        await asyncio.to_thread(importlib.import_module, f"depute.providers.{module}")
