"""Why an attempt failed, whether another may succeed, and what to tell the user."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from typing import Any

import msgspec

from depute.core.errors import ContextOverflowError, ModelError
from depute.core.text import counted, printable
from depute.providers.endpoint import Endpoint
from depute.providers.known import Provider

_DETAIL_SHOWN = 400
_DETAIL_KEPT = 4000


class Kind(Enum):
    THROTTLED = auto()  # the server wants fewer requests
    TRANSIENT = auto()
    BROKEN = auto()  # the reply stalled or broke off, and may have been billed
    UNREACHABLE = auto()  # the server has never answered
    OVERFLOW = auto()
    WRONG_KEY = auto()
    SIGNED_OUT = auto()  # a cloud gave no credentials
    WRONG_MODEL = auto()
    WRONG_ADDRESS = auto()
    REFUSED = auto()


class AttemptError(Exception):
    """`detail` may hold the server's own words, so it reaches a person only through `describe`."""

    def __init__(self, kind: Kind, detail: str, retry_after: float | None = None) -> None:
        super().__init__(kind.name)
        self.kind = kind
        self.detail = detail[:_DETAIL_KEPT]
        self.retry_after = retry_after


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"(prompt|input) (is )?too long",  # Anthropic, Bedrock, Ollama
    r"context.length.exceeded",  # OpenAI
    r"maximum (context|prompt|model) length",  # OpenAI, OpenRouter, vLLM, xAI
    r"exceeds?\b.{0,30}context.(window|size|limit|length)",  # Responses, llama.cpp, Anthropic
    r"context size has been exceeded",  # llama.cpp
    r"input token count.{0,30}exceeds",  # Gemini
    r"(greater|longer) than the.{0,12}context length",  # LM Studio, SGLang
    r"reduce the length of the messages",  # Groq
)
_WRONG_KEY = _any_of(
    r"api.key.(not.valid|invalid|expired|is.valid)",
    r"(invalid|incorrect|valid) (x-)?api.key",
    r"security token.{0,40}(invalid|expired)|signature we calculated|bearer token has expired",  # Bedrock
)
_WRONG_MODEL = _any_of(
    r"model.not.found",
    r"(not a valid|invalid|unknown) model",
    r"model .{1,200} does not exist",
    r"model identifier is invalid|on-demand throughput isn",  # Bedrock
    r"DeploymentNotFound",  # Foundry
)
# These come with a status that invites a retry or blames the model's name, but are plain refusals.
_LASTING = _any_of(
    "enforced_spend_limit_reached",
    "insufficient_quota",
    "request too large for",
    "jinja",
    r"image input|(process|load|decode) (the )?image",  # llama.cpp, Ollama, OpenRouter
)
_MODEL_ADVICE = {
    "ollama": "Fetch it with `ollama pull {model}`.",
    "bedrock": "Check AWS_REGION, and ANTHROPIC_BEDROCK_REGION_PREFIX (such as `global`).",
    "vertex": "Check that the project has it enabled, and that CLOUD_ML_REGION offers it.",
    "foundry": "Name your deployment, as foundry:NAME or in ANTHROPIC_DEFAULT_SONNET_MODEL and the like.",
}
_GEMINI_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')

_STATUS_OF_STREAM_ERROR = {
    "authentication_error": 401,
    "billing_error": 402,
    "invalid_prompt": 400,
    "invalid_request_error": 400,
    "not_found_error": 404,
    "overloaded_error": 529,
    "permission_error": 403,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "request_too_large": 413,
    "server_is_overloaded": 529,
    "serviceUnavailableException": 503,
    "throttlingException": 429,
    "validationException": 400,
}


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> AttemptError:
    """An answer that is not the event stream that was asked for."""
    text = body.decode(errors="replace")
    try:
        parsed = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        parsed = re.sub(r"<[^<>]*>", " ", text)
    if 300 <= status < 400:
        target = headers.get("location", "").partition("?")[0]
        return AttemptError(
            Kind.WRONG_ADDRESS, f"HTTP {status}: a redirect to {target}, which is not followed"
        )
    if status < 300:
        if isinstance(parsed, dict) and parsed.get("error"):
            return from_stream(parsed["error"])
        return AttemptError(Kind.WRONG_ADDRESS, f"not an event stream: {_message(parsed)}")
    kind = _classify(status, text)
    advice = headers.get("x-should-retry")
    if advice == "false" and kind in (Kind.THROTTLED, Kind.TRANSIENT):
        kind = Kind.REFUSED
    elif advice == "true" and kind is Kind.REFUSED and not _LASTING.search(text):
        kind = Kind.TRANSIENT
    return AttemptError(kind, f"HTTP {status}: {_message(parsed)}", _retry_after(headers, text))


def from_stream(error: Any) -> AttemptError:
    """An error that arrived after HTTP 200."""
    fields = error if isinstance(error, dict) else {}
    code, name = str(fields.get("code")), str(fields.get("type"))
    named = _STATUS_OF_STREAM_ERROR.get(code) or _STATUS_OF_STREAM_ERROR.get(name, 500)
    kind = _classify(int(code) if re.fullmatch(r"[45]\d\d", code) else named, str(error))
    return AttemptError(Kind.BROKEN if kind is Kind.TRANSIENT else kind, _message(error))


def _classify(status: int, text: str) -> Kind:
    if _LASTING.search(text):
        return Kind.REFUSED
    if status in (429, 503, 529):
        return Kind.THROTTLED
    if status == 401 or (status < 500 and _WRONG_KEY.search(text)):
        return Kind.WRONG_KEY
    if status == 413 or _OVERFLOW.search(text):
        return Kind.OVERFLOW
    if _WRONG_MODEL.search(text) or (status == 404 and re.search(r"\bmodels?\b|No endpoints", text)):
        return Kind.WRONG_MODEL
    if status in (404, 405, 501):
        return Kind.WRONG_ADDRESS
    return Kind.TRANSIENT if status in (408, 409) or status >= 500 else Kind.REFUSED


def _message(error: Any) -> str:
    """The sentence inside an error body, which each server wraps in its own way."""
    while True:
        match error:
            case {"message": str(message), "metadata": {"raw": str(upstream)}}:
                return f"{message}: {upstream}"
            case (
                [inner, *_]
                | {"error": dict(inner)}
                | {"message": inner}
                | {"Message": inner}
                | {"error": inner}
                | {"detail": inner}
            ):
                error = inner
            case _:
                return str(error or "").strip() or "no reason given"


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    written = headers.get("retry-after", "")
    in_body = _GEMINI_DELAY.search(text)
    for value, unit in ((headers.get("retry-after-ms"), 0.001), (written, 1), (in_body and in_body[1], 1)):
        try:
            seconds = float(value or "") * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(0, seconds)
    try:
        date = parsedate_tz(written)
        return max(0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None


def describe(failure: AttemptError, endpoint: Endpoint) -> str:
    """One short line that is safe to show and to store."""
    detail = failure.detail
    for secret in filter(None, (endpoint.key, endpoint.login)):
        detail = secret.hide(detail)
    return _short(detail)


def cannot_sign_in(failure: AttemptError, provider: Provider) -> str:
    assert provider.cloud
    return f"Cannot sign in to {provider.name} ({_short(failure.detail)}). {provider.cloud.advice}"


def _short(detail: str) -> str:
    detail = printable(" ".join(detail.split())).rstrip(".")
    return detail if len(detail) <= _DETAIL_SHOWN else f"{detail[:_DETAIL_SHOWN]}..."


def explain(failure: AttemptError, endpoint: Endpoint, model: str, attempts: int = 1) -> ModelError:
    """The error that ends a request."""
    name = endpoint.provider.name
    server, detail = f"{name} at {endpoint.base}", describe(failure, endpoint)
    check_address = f"Check {endpoint.url_source}."
    match failure.kind:
        case Kind.OVERFLOW:
            return ContextOverflowError(f"The request is too long for {model} ({detail}).")
        case Kind.WRONG_KEY if endpoint.key:
            text = f"{server} refused the key in {endpoint.key.variable} ({detail}). Set it to a valid key."
        case Kind.WRONG_KEY if cloud := endpoint.provider.cloud:
            text = f"{server} refused the sign-in ({detail}). {cloud.advice}"
        case Kind.SIGNED_OUT:
            text = cannot_sign_in(failure, endpoint.provider)
        case Kind.WRONG_KEY:
            variable = (
                " or ".join(sorted(endpoint.provider.key_variables)) or f"providers.{name}.key_variable"
            )
            text = f"{server} wants a key, and none was sent ({detail}). Set {variable}."
        case Kind.WRONG_MODEL:
            advice = _MODEL_ADVICE.get(name, "Check its name.").format(model=model)
            text = f"{server} does not serve the model {model!r} ({detail}). {advice}"
        case Kind.WRONG_ADDRESS:
            text = f"{server} did not answer as a model server does ({detail}). {check_address}"
        case Kind.UNREACHABLE:
            advice = "Check the network." if endpoint.official else f"Is it running? {check_address}"
            text = f"Cannot reach {server} ({detail}). {advice}"
        case Kind.REFUSED:
            text = f"{server} refused the request for {model} ({detail})."
        case _:
            tries = counted(attempts, "attempt")
            wait = f"in {failure.retry_after:.0f} s" if (failure.retry_after or 0) >= 1 else "later"
            text = f"{server} gave no whole reply from {model} in {tries} ({detail}). Try again {wait}."
    return ModelError(text)
