"""Chooses a repository's files on the Hugging Face Hub, and downloads them so that a second try resumes."""

import contextlib
import hashlib
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from huggingface_hub import HfApi, RepoFile, constants, errors, hf_hub_url
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from depute.core.errors import ModelError, UsageError

# Best first: the usual balance of size and quality, then what is nearest to it.
_QUANTISATIONS = ("q4_k_m", "q4_0", "q4_k", "q5_k", "q4", "q5", "q6", "q8")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")


@dataclass(frozen=True)
class File:
    path: str
    size: int
    sha256: str | None

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name


@dataclass(frozen=True)
class Repository:
    name: str
    commit: str
    files: tuple[File, ...]

    @classmethod
    def look_up(cls, name: str) -> Self:
        api = HfApi()
        with _explained(name):
            commit = api.model_info(name, timeout=constants.DEFAULT_REQUEST_TIMEOUT).sha or "main"
            files = tuple(
                File(entry.path, entry.size, entry.lfs.sha256 if entry.lfs else None)
                for entry in api.list_repo_tree(name, revision=commit, recursive=True)
                if isinstance(entry, RepoFile)
            )
        return cls(name, commit, files)

    def named(self, *paths: str) -> list[File]:
        return [file for file in self.files if file.path in paths]

    def safetensors(self) -> list[File]:
        return [file for file in self.files if _WEIGHTS.fullmatch(file.path)]

    def gguf(self, variant: str | None) -> list[File]:
        """The shards of one model, in order: the one whose name holds `variant`, else the usual choice."""
        models: dict[str, list[File]] = {}
        for file in sorted(self.files, key=lambda file: file.path):
            if file.path.endswith(".gguf") and "mmproj" not in file.path:
                models.setdefault(_SHARD.sub("", file.path), []).append(file)
        for wanted in [variant.lower()] if variant else _QUANTISATIONS:
            if matches := [path for path in models if wanted in path.lower()]:
                return models[min(matches, key=len)]
        if variant:
            held = ", ".join(models) or "none"
            raise UsageError(f"{self.name} has no GGUF file with {variant!r} in its name. It has: {held}.")
        return min(models.values(), key=lambda shards: sum(file.size for file in shards), default=[])

    def download(self, file: File, folder: Path, report: Callable[[], None]) -> None:
        """Completes `folder / file.name`, and calls `report` whenever it has grown."""
        target = folder / file.name
        if bytes_held(file, folder) == 0:
            target.write_bytes(b"")
        with _explained(self.name), _ReportingFile(target, report) as stream:
            http_get(
                hf_hub_url(self.name, file.path, revision=self.commit),
                stream,
                resume_size=stream.tell(),
                expected_size=file.size,
                headers=build_hf_headers(),
            )
        with target.open("rb") as written:
            if file.sha256 and hashlib.file_digest(written, "sha256").hexdigest() != file.sha256:
                target.unlink()
                raise ModelError(f"{file.name} of {self.name} arrived damaged. Run again to fetch it afresh.")


def bytes_held(file: File, folder: Path) -> int:
    """How much of `file` an earlier try left. More than all of it is worth nothing."""
    target = folder / file.name
    size = target.stat().st_size if target.exists() else 0
    return size if size <= file.size else 0


class _ReportingFile(io.BufferedWriter):
    def __init__(self, path: Path, report: Callable[[], None]) -> None:
        super().__init__(io.FileIO(path, "a"))
        self._report = report

    def write(self, data: Any, /) -> int:
        written = super().write(data)
        self.flush()
        self._report()
        return written


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise UsageError(f"{name} is gated. Accept its terms on huggingface.co and set HF_TOKEN.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UsageError(
            f"{name} is neither a file nor a repository on {constants.ENDPOINT}. Check the name; "
            "a private repository needs HF_TOKEN."
        ) from None
    except Exception as error:  # the hub's client raises its HTTP library's errors, which vary by release
        if isinstance(error, OSError) and error.errno:
            raise  # the disk's, not the network's
        reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise ModelError(
            f"Cannot download {name} from {constants.ENDPOINT}: {reason}. "
            "The first use of a model needs the network; run again to go on from here."
        ) from None
