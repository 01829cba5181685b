import threading

import pytest

from depute.providers.local.checkpoint import Checkpoint
from depute.providers.local.convert import convert
from tests.providers.local import tiny


@pytest.fixture(scope="session")
def make_gguf(tmp_path_factory):
    def make(**changes):
        folder = tmp_path_factory.mktemp("checkpoint")
        for name, data in tiny.checkpoint(**changes).items():
            (folder / name).write_bytes(data)
        target = folder / "tiny.gguf"
        convert(Checkpoint.read(folder, "tiny"), [folder / "model.safetensors"], target, lambda *_: None)
        return target

    return make


@pytest.fixture(scope="session")
def gguf_file(make_gguf):
    return make_gguf()


@pytest.fixture
async def model(gguf_file, tmp_path):
    loaded = await tiny.load(gguf_file, tmp_path)
    yield loaded
    await loaded.aclose()


@pytest.fixture
def hub():
    with tiny.Hub(tiny.checkpoint()) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()
