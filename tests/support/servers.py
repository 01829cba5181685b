"""A model server on loopback, on a thread of its own, that refuses what the real ones refuse.

    with ModelServer([Say(calls=[Call("Read", {"file_path": "app.py"})]), "The limit is 42."]) as server:
        subprocess.run(["depute", "run", "Explore", "..."], env=os.environ | server.environ())
    assert "LIMIT" in server.requests[1].results[0]

It speaks Messages, Chat Completions or Responses, by the route that a request takes, and Ollama's own API.
It answers on Bedrock's and Vertex's routes too, and checks an AWS signature where a request has one.
"""

import asyncio
import inspect
import json
import socket
import threading
from contextlib import contextmanager

from aiohttp import web

from tests.support import clouds, rules, streams
from tests.support.script import Call, Fail, Raw, Received, Say

__all__ = ["KEY", "Call", "Fail", "ModelServer", "Raw", "Received", "Say", "dead_address"]

KEY = "sk-loopback-0123456789abcdef"

_PROTOCOLS = {"messages": "anthropic", "chat/completions": "chat", "responses": "responses"}
_OVERFLOWS = {
    "anthropic": "prompt is too long: {tokens} tokens > {window} maximum",
    "chat": "This model's maximum context length is {window} tokens. However, you requested {tokens} tokens.",
    "responses": "Your input exceeds the context window of this model.",
}
_OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


class ModelServer:
    """`script` is a list of replies, or a function (plain or async) from a `Received` to one.

    A reply is a string, a `Call`, a `Say`, a `Fail` or a `Raw`. With `key`, `models` or `window`, any other
    key, any other model and any longer prompt are refused. A refused request uses up no reply.
    With `tls`, an `SSLContext`, it speaks HTTPS. Ollama's API reports `capabilities`, if given.
    """

    def __init__(self, script=(), *, key=None, models=None, window=None, tls=None, capabilities=None):
        self._script = script if callable(script) else iter(script)
        self._key, self._models, self._window, self._tls = key, models, window, tls
        self._capabilities = capabilities
        self._loaded = []
        self.active = 0
        self._crash = None
        self._has_paused = False
        self.requests = []
        self.refusals = []
        """Why each request that broke a rule was refused."""
        self.peak = 0
        """The most requests that were in flight at once."""
        self.peers = set()

    def environ(self, provider="anthropic"):
        """The variables that point a provider here. They keep the search for an Ollama here too."""
        if provider in ("bedrock", "vertex", "foundry"):
            return {"OLLAMA_HOST": self.url} | clouds.environ(provider, self.url, self._key or KEY)
        prefix = provider.upper()
        own = {f"{prefix}_BASE_URL": self.url, f"{prefix}_API_KEY": self._key or KEY}
        return {"OLLAMA_HOST": self.url} | ({} if provider == "ollama" else own)

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = listener.getsockname()[1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        if self._crash:
            raise self._crash

    def _run(self, listener):
        with self._runner:
            self._runner.run(self._serve(listener))

    async def _serve(self, listener):
        app = web.Application(client_max_size=32 << 20)
        app.router.add_post("/{base:.*}v1/{route:messages|chat/completions|responses}", self._complete)
        app.router.add_post("/model/{bedrock:.+}/invoke-with-response-stream", self._complete)
        app.router.add_post("/v1/projects/{place:.+}/models/{vertex}:streamRawPredict", self._complete)
        app.router.add_route("*", "/api/{route:tags|ps|generate|show}", self._ollama)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024, ssl_context=self._tls).start()
        await self._closing.wait()
        await runner.cleanup()

    async def _complete(self, http):
        data = await http.read()
        headers = {name.lower(): value for name, value in http.headers.items()}
        protocol = _PROTOCOLS[http.match_info.get("route", "messages")]
        cloud = next((each for each in ("bedrock", "vertex") if each in http.match_info), None)
        on_cloud = cloud, http.match_info.get(cloud), http.raw_path
        request = Received(protocol, str(http.url), headers, json.loads(data), len(data), *on_cloud)
        self.requests.append(request)
        self.peers.add(http.transport.get_extra_info("peername"))
        is_signed = headers.get("authorization", "").startswith("AWS4")
        if is_signed and not clouds.signature_holds(http.raw_path, headers, data):
            message = f"The request signature we calculated does not match. It covered {headers}"
            return web.json_response({"message": message}, status=403)
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            reply = await self._reply(request)
            if isinstance(reply, Fail):
                return _error(reply, protocol)
            return await (_raw(http, reply) if isinstance(reply, Raw) else _say(http, reply, request))
        finally:
            self.active -= 1

    async def _reply(self, request):
        try:
            if refusal := self._refusal(request):
                self.refusals.append(refusal.message)
                return refusal
            script = self._script
            reply = script(request) if callable(script) else next(script, Fail(400, "the script has ended"))
            reply = await reply if inspect.isawaitable(reply) else reply
        except Exception as error:
            # A failed assertion in a script must fail the test, and not be retried as an HTTP 500.
            self._crash = error
            return Fail(400, f"the script raised {error!r}")
        self._has_paused = isinstance(reply, Say) and reply.stop == "paused"
        if isinstance(reply, Call):
            return Say(calls=[reply])
        return Say(reply) if isinstance(reply, str) else reply

    def _refusal(self, request):
        headers = request.headers
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self._key and key != self._key:
            return Fail(401, f"Incorrect API key provided: {key}.")
        if request.protocol == "anthropic" and not request.cloud and "anthropic-version" not in headers:
            return Fail(400, "anthropic-version: header is required")
        if request.protocol == "anthropic" and request.items[-1]["role"] != "user" and not self._has_paused:
            return Fail(400, "The conversation must end with a user message")
        if self._models is not None and not self._installed(request.model):
            unknown = "model: {}" if request.protocol == "anthropic" else "The model `{}` does not exist."
            return Fail(404, unknown.format(request.model))
        if self._window and request.tokens > self._window:
            return Fail(400, _OVERFLOWS[request.protocol].format(tokens=request.tokens, window=self._window))
        return next((Fail(400, objection) for objection in rules.objections(request)), None)

    def _installed(self, model):
        return next((name for name in self._models or [model] if name in (model, f"{model}:latest")), None)

    async def _ollama(self, http):
        route = http.match_info["route"]
        if route == "show":
            return web.json_response({"capabilities": self._capabilities})
        if route == "generate":
            model = (await http.json())["model"]
            if not self._installed(model):
                return web.json_response({"error": f"model '{model}' not found"}, status=404)
            self._loaded.append(self._installed(model))
            return web.json_response({"model": model, "done": True, "done_reason": "load"})
        names = self._loaded if route == "ps" else self._models or ()
        window = {"context_length": self._window} if route == "ps" and self._window else {}
        return web.json_response({"models": [{"name": name, **window} for name in names]})


@contextmanager
def dead_address():
    """An address that refuses connections. Its port stays reserved, so nothing else can answer there."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def _error(fail, protocol):
    body = {
        "error": {
            "type": "api_error" if fail.status >= 500 else "invalid_request_error",
            "message": fail.message,
        }
    }
    if protocol == "anthropic":
        body["type"] = "error"
    if isinstance(fail.body, str):
        return web.Response(text=fail.body, status=fail.status, headers=fail.headers)
    return web.json_response(fail.body or body, status=fail.status, headers=fail.headers)


async def _raw(http, raw):
    response = web.StreamResponse(headers={"content-type": raw.content_type})
    await response.prepare(http)
    for chunk in filter(None, raw.chunks):
        if isinstance(chunk, bytes):
            await response.write(chunk)
        await asyncio.sleep(0 if isinstance(chunk, bytes) else chunk)
    return response


async def _say(http, say, request):
    await asyncio.sleep(say.delay)
    is_binary = request.cloud == "bedrock"
    frame, kind = (clouds.frame, clouds.EVENT_STREAM) if is_binary else (streams.frame, "text/event-stream")
    frames = [frame(event) for event in streams.events(say, request)]
    response = await _raw(http, Raw(frames[: len(frames) // 2 + 1] if say.fault else frames, kind))
    match say.fault:
        case "cut":
            http.transport.close()
        case "stall":
            await asyncio.Event().wait()
        case "overloaded":
            await response.write(frame(_OVERLOADED))
    while say.fault == "pings":
        await response.write(frame({"type": "ping"}) if request.protocol == "anthropic" else b": ping\n\n")
        await asyncio.sleep(0.005)
    return response


def set_environ(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
