"""The embedded model: a small open model that runs on this machine, with no key and no server to set up."""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from depute.core.errors import UsageError
from depute.core.events import Progress
from depute.core.settings import ModelSettings

if TYPE_CHECKING:
    from depute.providers.local.model import LocalModel

_EXTRA = ("gguf", "huggingface_hub", "numpy", "xllamacpp")


async def open_local(
    name: str | None,
    *,
    cache: Path,
    settings: ModelSettings,
    environ: Mapping[str, str],
    progress: Callable[[Progress], None],
) -> "LocalModel":
    """Loads a GGUF file, a Hugging Face repository or, for None, the default model. `aclose` unloads it."""
    import asyncio

    model_type = await asyncio.to_thread(_import_model)
    return await model_type.open(name, cache, settings, environ, progress)


def missing_packages() -> list[str]:
    """Of the extra `local`."""
    return [package for package in _EXTRA if not find_spec(package)]


def check_installed() -> None:
    """Raises `UsageError`."""
    if missing := missing_packages():
        raise UsageError(
            f"The embedded model needs {', '.join(missing)}. "
            'Run `pip install ".[local]"` in a clone of depute, or choose another model.'
        )


def _import_model() -> "type[LocalModel]":
    check_installed()
    from depute.providers.local.model import LocalModel

    return LocalModel
