"""depute's facts, under the names of the GenAI semantic conventions.

The names are spelt out here: the package that lists them calls them incubating, and a program that brings its
own tracer provider need not have it.
"""

from opentelemetry.trace import Span, StatusCode

from depute.core.events import Started
from depute.core.model import Reply
from depute.core.receipt import Bill

Attributes = dict[str, str | int | float | bool | list[str]]

_PROVIDERS = {
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
    "foundry": "azure.ai.inference",
}
_FINISH_REASONS = {
    "done": "stop",
    "cut_off": "length",
    "window_full": "length",
    "refused": "content_filter",
    "invalid": "error",
}


def of_model(started: Started, other: str | None = None) -> Attributes:
    """The agent's model, or the one that is named `other`."""
    if other and other != started.model:
        provider, _, model = other.partition(":") if ":" in other else (_maker(other), "", other)
    else:
        provider, model = (started.commission and started.commission.model) or ("custom", "")
    return {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": model or started.model,
    }


def _maker(name: str) -> str:
    """Only Claude on Anthropic's API and the embedded model are named without a provider."""
    return "anthropic" if name.startswith("claude-") else name


def of_bill(bill: Bill) -> Attributes:
    usage = bill.usage
    tokens: Attributes = {
        # The conventions count cached tokens among the input, where a receipt keeps them apart.
        "gen_ai.usage.input_tokens": usage.prompt_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_input_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_creation_input_tokens,
    }
    return tokens if bill.cost_usd is None else tokens | {"depute.cost_usd": float(bill.cost_usd)}


def finish_reason(reply: Reply) -> str:
    is_a_call = reply.stop == "done" and reply.calls
    return "tool_call" if is_a_call else _FINISH_REASONS.get(reply.stop, reply.stop)


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1000) * 1_000_000


def end(span: Span, time: float, error: str | None = None) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end(nanoseconds(time))
