"""What a server answered, as a model reads it."""

import base64
import json
from contextlib import suppress
from typing import Any

from depute.core.errors import ToolError
from depute.core.messages import Image
from depute.core.text import clip_middle, counted
from depute.core.tools import Output
from depute.workspace.formats.converting import ImageJob, convert

MOST_IMAGES = 8

_CUT = "\n[The middle is left out, by MAX_MCP_OUTPUT_TOKENS. Ask for less at a time.]\n"


async def output_of(result: dict[str, Any], limit: int) -> Output:
    """For the result of a call, or of reading a resource."""
    blocks = [*result.get("content", ()), *({"resource": each} for each in result.get("contents", ()))]
    texts: list[str] = []
    images: list[Image] = []
    for block in blocks:
        part = block.get("resource", block)
        if "resource" in block:
            texts.append(f"[Resource {part['uri']}]")
        if block.get("type") == "resource_link":
            texts.append(f"[Link] {describe_resource(block)}")
        elif "text" in part:
            texts.append(part["text"])
        else:
            texts.append(await _binary(part, images))
    # A server is meant to repeat structured content as text, but some give only a word about it.
    structured = result.get("structuredContent")
    if structured is not None and not _repeats(
        structured, [each["text"] for each in blocks if "text" in each]
    ):
        texts.append(json.dumps(structured, ensure_ascii=False, separators=(",", ":")))
    text = "\n".join(filter(None, texts)) or "[No output.]"
    return Output(clip_middle(text, limit, _CUT), bool(result.get("isError")), images=tuple(images))


def describe_resource(resource: dict[str, Any]) -> str:
    about = [resource.get(key) for key in ("name", "mimeType", "description")]
    return f"{resource['uri']} ({'; '.join(filter(None, about))})"


def _repeats(structured: Any, texts: list[str]) -> bool:
    values: list[Any] = []
    for text in texts:
        values.append(text)
        with suppress(ValueError, RecursionError):
            values[-1] = json.loads(text)
    # SDKs wrap a value that is no object, and give each item of a list a block of its own.
    is_wrapped = isinstance(structured, dict) and len(structured) == 1
    inner = next(iter(structured.values())) if is_wrapped else structured
    return bool(texts) and (structured in values or inner in (*texts, *values, texts, values))


async def _binary(part: dict[str, Any], images: list[Image]) -> str:
    """Adds it to `images` if it is one. Returns what to say in its place."""
    kind = part.get("mimeType") or "binary data"
    try:
        data = base64.b64decode(part.get("data") or part.get("blob") or "")
    except ValueError:
        return f"[Left out: {kind} that is not valid base 64.]"
    if kind.startswith("text/") or kind.endswith(("json", "xml")):
        return data.decode(errors="replace")
    if not kind.startswith("image/"):
        return f"[Left out: {counted(len(data), 'byte')} of {kind}.]"
    if len(images) == MOST_IMAGES:
        return f"[Left out: an image past the first {MOST_IMAGES}.]"
    try:
        images += (await convert(ImageJob(), data, "it")).images
    except ToolError:
        return f"[Left out: {kind} that cannot be read as an image.]"
    return f"[Image {len(images)}]"
