import asyncio
import resource
import sys

import pytest

from depute.core.errors import ModelError, UsageError
from depute.providers.local import hub as hub_module
from depute.providers.local.fetch import fetch
from depute.providers.local.hub import File, Repository
from depute.providers.local.store import FetchOrder, locate
from tests.providers.local import tiny

WEIGHTS = "model.safetensors"


def stored(cache):
    return sorted(file.name for file in cache.rglob("*") if file.is_file() and file.suffix != ".lock")


@pytest.fixture
def fetch_here(hub, tmp_path, monkeypatch):
    """Runs the child's job in this process, which saves starting one."""
    monkeypatch.setattr(hub_module.constants, "ENDPOINT", hub.environ["HF_ENDPOINT"])
    template = hub.environ["HF_ENDPOINT"] + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(hub_module.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(hub_module.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(hub_module.constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(hub_module.constants, "DOWNLOAD_CHUNK_SIZE", 4096)

    def run(repository="test/tiny", variant=None, progress=lambda _: None):
        return fetch(FetchOrder(repository, variant, str(tmp_path / "model")), progress)

    return run


async def test_two_first_uses_download_once_and_later_ones_stay_offline(hub, tmp_path, gguf_file):
    steps = []
    files = await asyncio.gather(
        *(locate("test/tiny", tmp_path, hub.environ, steps.append) for _ in range(2))
    )

    assert files[0] == files[1]
    assert files[0].read_bytes() == gguf_file.read_bytes()
    assert files[0].relative_to(tmp_path).parts[:2] == ("models", "v1")
    assert stored(tmp_path) == ["model.gguf"]
    assert hub.downloads.count((WEIGHTS, 0)) == 1
    first = next(step for step in steps if step.label.startswith("Downloading"))
    assert (first.done, first.total) == (0, len(hub.files[WEIGHTS]))
    assert steps[-1].label == "Converting test/tiny"
    assert steps[-1].done == steps[-1].total

    hub.files = {}
    assert await locate("test/tiny", tmp_path, hub.environ, pytest.fail) == files[0]


async def test_a_cancelled_download_is_killed_and_frees_the_lock(hub, tmp_path, gguf_file):
    hub.stalls = True
    first = asyncio.create_task(locate("test/tiny", tmp_path, hub.environ, lambda _: None))
    await asyncio.to_thread(hub.stalled.wait, 60)
    first.cancel()
    with pytest.raises(asyncio.CancelledError):
        await first
    assert "model.gguf" not in stored(tmp_path)

    hub.stalls = False
    file = await locate("test/tiny", tmp_path, hub.environ, lambda _: None)
    assert file.read_bytes() == gguf_file.read_bytes()


@pytest.mark.parametrize("phase", ["Downloading", "Converting"])
def test_an_interruption_loses_nothing_that_was_downloaded(hub, fetch_here, gguf_file, tmp_path, phase):
    def interrupt(step):
        if step.label.startswith(phase) and step.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch_here(progress=interrupt)
    assert not (tmp_path / "model").exists()
    hub.downloads.clear()

    fetch_here()
    assert hub.downloads == ([(WEIGHTS, 4096)] if phase == "Downloading" else [])
    assert (tmp_path / "model/model.gguf").read_bytes() == gguf_file.read_bytes()
    assert stored(tmp_path) == ["model.gguf"]


def test_a_disk_that_takes_no_more_is_named_and_the_next_try_resumes(hub, fetch_here):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(ModelError, match=r"Cannot store test/tiny in .*XDG_CACHE_HOME"):
            fetch_here()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    fetch_here()
    assert hub.downloads[-1] == (WEIGHTS, 50_000)


def test_free_space_is_checked_before_the_weights_are_fetched(hub, fetch_here):
    hub.claims[WEIGHTS] = {"size": 10**15}
    with pytest.raises(ModelError, match=r"needs 1350000\.0 GB of disk"):
        fetch_here()
    assert (WEIGHTS, 0) not in hub.downloads


def test_a_damaged_download_is_dropped(hub, fetch_here, tmp_path):
    hub.claims[WEIGHTS] = {"oid": "0" * 64}
    with pytest.raises(ModelError, match="arrived damaged"):
        fetch_here()
    assert WEIGHTS not in stored(tmp_path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model_type": "bert"}, "its architecture is bert"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "scales its rotary"),
        ({"quantization_config": {}}, "already quantised"),
        ({"hidden_size": "wide"}, "not understood"),
    ],
)
def test_what_cannot_be_converted_is_refused_before_its_weights_are_fetched(hub, fetch_here, change, reason):
    hub.files = tiny.checkpoint(**change)
    with pytest.raises(UsageError, match=reason):
        fetch_here()
    assert (WEIGHTS, 0) not in hub.downloads


def test_a_repository_without_a_model_is_refused(hub, fetch_here):
    hub.files = {"pytorch_model.bin": b""}
    with pytest.raises(UsageError, match="neither GGUF files nor safetensors"):
        fetch_here()


def test_a_ready_gguf_is_taken_as_it_is(hub, fetch_here, tmp_path):
    hub.files = {"q8/tiny-Q8_0.gguf": b"GGUF8", "tiny-Q4_K_M.gguf": b"GGUF4", **hub.files}
    fetch_here(variant="q8_0")
    assert stored(tmp_path) == ["tiny-Q8_0.gguf"]


def test_the_choice_among_gguf_files():
    shards = ["m-Q4_K_M-00001-of-00002.gguf", "m-Q4_K_M-00002-of-00002.gguf"]
    names = ["m-F16.gguf", "mmproj-Q4_K_M.gguf", *reversed(shards)]
    repository = Repository("a/m", "main", tuple(File(name, 1, None) for name in names))
    assert [file.path for file in repository.gguf(None)] == shards
    with pytest.raises(UsageError, match=r"It has: m-F16\.gguf, m-Q4_K_M\.gguf"):
        repository.gguf("Q2")


async def test_an_unknown_repository_is_a_usage_error(hub, tmp_path):
    with pytest.raises(UsageError, match="test/other is neither a file nor a repository"):
        await locate("test/other", tmp_path, hub.environ, lambda _: None)


def test_an_unreachable_hub_says_that_the_first_use_needs_the_network(hub, fetch_here):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match="first use of a model needs the network"):
        fetch_here()


@pytest.mark.parametrize(
    "name", ["gone.gguf", "models/gone.gguf", "../up/down", "bare", "~no-such-user/m", sys.executable]
)
async def test_a_name_that_means_no_model_is_refused_without_the_network(hub, tmp_path, name):
    with pytest.raises(UsageError, match="GGUF file"):
        await locate(name, tmp_path, hub.environ, pytest.fail)
