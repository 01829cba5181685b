"""A checkpoint of random weights, small enough to convert and run in a moment, and a hub that serves it."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from gguf.vocab import bytes_to_unicode

from depute.core.messages import Message, Text
from depute.core.model import Request
from depute.core.settings import ModelSettings
from depute.providers.local import open_local

WIDTH, HEADS, SHARED_HEADS, HEAD, INNER = 64, 4, 2, 16, 96
CONTROL_TOKENS = ["<|im_start|>", "<|im_end|>", "]~odd~["]
ADDED_TOKENS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
# A byte's token is its value. One merge follows, since the engine insists on some.
VOCABULARY = [*(bytes_to_unicode()[byte] for byte in range(256)), "qz", *CONTROL_TOKENS, *ADDED_TOKENS]
FIRST_SPECIAL = VOCABULARY.index(CONTROL_TOKENS[0])
OWN_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role | upper }}: {{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>ASSISTANT: {% endif %}"
)


def weights():
    """Values that BF16 holds exactly."""
    shapes = {
        "model.embed_tokens": (len(VOCABULARY), WIDTH),
        "model.layers.0.input_layernorm": (WIDTH,),
        "model.layers.0.self_attn.q_proj": (HEADS * HEAD, WIDTH),
        "model.layers.0.self_attn.k_proj": (SHARED_HEADS * HEAD, WIDTH),
        "model.layers.0.self_attn.v_proj": (SHARED_HEADS * HEAD, WIDTH),
        "model.layers.0.self_attn.o_proj": (WIDTH, HEADS * HEAD),
        "model.layers.0.post_attention_layernorm": (WIDTH,),
        "model.layers.0.mlp.gate_proj": (INNER, WIDTH),
        "model.layers.0.mlp.up_proj": (INNER, WIDTH),
        "model.layers.0.mlp.down_proj": (WIDTH, INNER),
        "model.norm": (WIDTH,),
        "lm_head": (len(VOCABULARY), WIDTH),
    }
    random = np.random.default_rng(0)
    return {
        f"{name}.weight": (random.integers(-24, 25, shape) / 64 + (len(shape) == 1)).astype(np.float32)
        for name, shape in shapes.items()
    }


def checkpoint(*, template=OWN_TEMPLATE, **changes):
    """The files of a repository."""
    header, data = {}, b""
    for name, values in weights().items():
        stored = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        span = [len(data), len(data) + len(stored)]
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": span}
        data += stored
    head = json.dumps(header).encode()
    config = {
        "model_type": "llama",
        "vocab_size": len(VOCABULARY),
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "num_key_value_heads": SHARED_HEADS,
        "max_position_embeddings": 4096,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100,
        "bos_token_id": FIRST_SPECIAL,
    }
    numbers = {text: number for number, text in enumerate(VOCABULARY)}
    tokenizer = {
        "pre_tokenizer": {"type": "ByteLevel"},
        "model": {"vocab": numbers, "merges": ["q z"]},
        "added_tokens": [
            {"id": numbers[text], "content": text, "special": text in CONTROL_TOKENS}
            for text in CONTROL_TOKENS + ADDED_TOKENS
        ],
    }
    return {
        "config.json": json.dumps(config | changes).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"eos_token": "<|im_end|>", "chat_template": template}).encode(),
        "model.safetensors": len(head).to_bytes(8, "little") + head + data,
    }


def spell(tokens):
    return b"".join(
        bytes([token]) if token < 256 else VOCABULARY[token].encode() for token in tokens
    ).decode()


class Hub(ThreadingHTTPServer):
    """Holds one repository, test/tiny, with the hub's listing and ranged downloads."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = files
        self.claims = {}
        """For a file, what its listing says in place of the truth."""
        self.downloads = []
        self.stalls = False
        """Sends half of the weights, and then waits for `released`."""
        self.stalled, self.released = threading.Event(), threading.Event()
        self.environ = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}

    def listing(self):
        for path, data in self.files.items():
            facts = {"size": len(data), "oid": hashlib.sha256(data).hexdigest()} | self.claims.get(path, {})
            yield {"type": "file", "path": path, **facts, "lfs": {**facts, "pointerSize": 1}}

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        if "/test/tiny" not in path:
            self._send(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        elif "/tree/" in path:
            self._send(200, json.dumps(list(self.server.listing())).encode())
        elif path.startswith("/api/"):
            self._send(200, json.dumps({"id": "test/tiny", "sha": "a" * 40}).encode())
        else:
            self._download(path.split("/", 5)[5])

    def _download(self, name):
        hub, data = self.server, self.server.files[name]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        hub.downloads.append((name, start))
        if not (hub.stalls and name.endswith(".safetensors")):
            span = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
            self._send(206 if start else 200, data[start:], span)
        else:
            self._send(200, data[: len(data) // 2], {"Content-Length": len(data)})
            hub.stalled.set()
            hub.released.wait()

    def _send(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Watcher:
    def __init__(self):
        self.written = ""

    async def sending(self):
        pass

    def began(self):
        pass

    def text(self, delta):
        self.written += delta


def request(task="Hello", **changes):
    fields = {
        "system": "Be brief.",
        "tools": (),
        "messages": (Message("user", (Text(task),)),),
        "max_output": 8,
    }
    return Request(**fields | changes)


async def load(name, cache, environ=None, **settings):
    return await open_local(
        str(name),
        cache=Path(cache),
        settings=ModelSettings(**settings),
        environ=environ or {},
        progress=lambda _: None,
    )
