"""Fetching one URL, and turning the answer into what a model reads."""

import asyncio
import codecs
import re
from contextlib import suppress

from depute.core.errors import ToolError
from depute.core.text import counted, well_formed
from depute.core.workspace import Content, Redirect
from depute.workspace.formats.converting import HtmlJob, ImageJob, PdfJob, convert
from depute.workspace.formats.kinds import HEAD_BYTES, kind_of
from depute.workspace.internet.addresses import Target, addresses_of, is_private_host, parse_url, redirected
from depute.workspace.internet.client import MAX_BYTES, Client, Response

_ACCEPT = "text/markdown, text/html;q=0.9, */*;q=0.8"
_REDIRECTS = (301, 302, 303, 307, 308)
_UNTYPED = "application/octet-stream"
_LOOKS_LIKE_HTML = re.compile(r"(?i)\s*<(?:!doctype html|html|head|body)\b")
_DECLARED = re.compile(rb"""(?i)<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,50}?encoding)\s*=\s*["']?([\w-]+)""")
# Browsers read each of these labels as a wider character set, and pages rely on it.
_WIDER = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
# Python also has codecs, such as punycode, that are no character set.
_CHARACTER_SET = re.compile(r"utf-(?:8|16|32)|cp\d|iso|euc|gb|big5|koi8|mac-|tis-|shift_jis")


async def fetch(client: Client, target: Target, *, is_named: bool) -> Content | Redirect:
    addresses = await addresses_of(target.host)
    if not is_private_host(target.host, addresses):
        target = target.upgraded
    elif not is_named:
        raise ToolError(
            f"{target.host} is a private address. Only the user can allow it, "
            f"with the rule WebFetch(domain:{target.host})."
        )
    response = await client.send(target, addresses, {"accept": _ACCEPT})
    if response.status in _REDIRECTS and "location" in response.headers:
        return _redirect(target, response.headers["location"])
    if response.status >= 300:
        said = "" if "html" in response.media_type else " ".join(_text(response).split())[:300]
        raise ToolError(f"{target.host} answered HTTP {response.status}. {said}".strip())
    return await _content(response, target)


def _redirect(origin: Target, location: str) -> Redirect:
    url = redirected(origin, location)
    try:
        destination = parse_url(url)
    except ToolError as error:
        raise ToolError(f"{origin.host} redirects to a URL that cannot be fetched. {error}") from None
    if destination == origin:
        raise ToolError(f"{origin} redirects to itself. It may need cookies, and WebFetch keeps none.")
    return Redirect(url)


async def _content(response: Response, target: Target) -> Content:
    body = response.body
    match kind_of(body[:HEAD_BYTES], said_to_be_pdf=response.media_type == "application/pdf"):
        case "pdf":
            return await convert(PdfJob(pages=None, max_bytes=MAX_BYTES, max_images=0), body, "The page")
        case "image":
            return await convert(ImageJob(), body, "The page")
        case "binary" if not (response.charset or "").lower().startswith("utf-16"):
            raise ToolError(
                f"The page is {counted(len(body), 'byte')} of {response.media_type[:100]}, not text."
            )
    text = await asyncio.to_thread(_text, response)
    if response.media_type in ("text/html", "application/xhtml+xml") or (
        response.media_type == _UNTYPED and _LOOKS_LIKE_HTML.match(text)
    ):
        return await convert(HtmlJob(str(target)), text.encode(), "The page")
    return Content(text)


def _text(response: Response) -> str:
    """By its byte-order mark, else its header, else what it says of itself, else by trial."""
    body = response.body
    if body.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-8-sig" if body.startswith(codecs.BOM_UTF8) else "utf-16", "replace")
    declared = _DECLARED.search(body, 0, HEAD_BYTES) if response.media_type.endswith("ml") else None
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    own = declared[1].decode().lower().replace("utf-16", "utf-8") if declared else None
    for label in filter(None, (response.charset, own)):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(label).name
            if _CHARACTER_SET.match(name := _WIDER.get(name, name)):
                return well_formed(body.decode(name, "replace"))
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body.decode("cp1252", "replace")
