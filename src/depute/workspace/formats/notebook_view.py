"""A notebook as Read shows it."""

import asyncio
import base64
import re
from typing import Any

from msgspec import Struct

from depute.core.errors import ToolError
from depute.core.messages import Image
from depute.core.text import byte_size, clip_middle, counted, well_formed
from depute.core.workspace import Content, Portion
from depute.workspace.formats.converting import ImageJob, convert
from depute.workspace.formats.json_layout import Part, member, parts_of
from depute.workspace.formats.notebook import Notebook, lines_of

MAX_OUTPUT_BYTES = 2000

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXTS = ("text/plain", "text/markdown", "text/latex", "text/html")


class View(Struct, frozen=True):
    text: str
    pictures: list[tuple[str, str]]
    """The id of a cell, and an image among its outputs, in base 64."""

    async def content(self) -> Content:
        drawn = await asyncio.gather(*(_drawn(*picture) for picture in self.pictures))
        images = tuple(each for each in drawn if isinstance(each, Image))
        return Content("\n".join([self.text, *(each for each in drawn if isinstance(each, str))]), images)


async def _drawn(cell_id: str, data: str) -> Image | str:
    name = f"An image in cell {cell_id}"
    try:
        return (await convert(ImageJob(), base64.b64decode(data), name)).images[0]
    except ValueError:
        return f"[{name} is not valid base 64, and is left out.]"
    except ToolError as error:
        return f"[{error} It is left out.]"


def view(notebook: Notebook, portion: Portion) -> View:
    """Whole cells, as many as fit. `portion` counts cells where it would count lines."""
    first, total = portion.first_line - 1, len(notebook.cells)
    if first >= total:
        return View(f"[The notebook has {counted(total, 'cell')}.]", [])
    blocks: list[str] = []
    pictures: list[tuple[str, str]] = []
    room, numbers = portion.max_bytes, _LineNumbers(notebook.text)
    for cell, cell_id in list(zip(notebook.cells, notebook.ids, strict=True))[first:][: portion.max_lines]:
        outputs = _outputs(cell)
        own = [(cell_id, data) for data in map(_picture, outputs) if data]
        shown = own[: portion.max_images - len(pictures)]
        lines = [f"[Cell {cell_id}, {cell.value.get('cell_type')}]", *_source(notebook, cell, numbers)]
        text = clip_middle("\n".join(filter(None, map(_output_text, outputs))), MAX_OUTPUT_BYTES)
        # Marked, so that no line of output passes for a numbered line of the file.
        lines += [f"> {line}" for line in text.splitlines()]
        lines += [f"> [Images: {len(own)}, of which {len(shown)} attached.]"] * bool(own)
        block = well_formed("\n".join(lines))
        room -= byte_size(block) + 1
        if blocks and room < 0:
            break
        blocks.append(block)
        pictures += shown
    if first + len(blocks) < total:
        blocks.append(f"[The notebook goes on at offset {first + len(blocks) + 1}, of {total} cells.]")
    return View("\n".join(blocks), pictures)


class _LineNumbers:
    """Of positions that only go forward."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1

    def at(self, position: int) -> int:
        self._line += self._text.count("\n", self._position, position)
        self._position = position
        return self._line


def _source(notebook: Notebook, cell: Part, numbers: _LineNumbers) -> list[str]:
    """Each line has its number in the file, which is what Grep gives and what a citation means."""
    source = member(parts_of(notebook.text, notebook.cells_start + cell.start), "source")
    if not source:
        return []
    is_open = False
    lines: list[str] = []
    for piece in parts_of(notebook.text, source.value_start) if isinstance(source.value, list) else [source]:
        number = numbers.at(piece.value_start)
        for line in lines_of(_joined(piece.value)):
            lines.append((lines.pop() if is_open else f"{number}\t") + line.rstrip("\r\n"))
            is_open = not line.endswith("\n")
    return lines


def _joined(value: Any) -> str:
    """Notebooks hold a text as a string or as a list of them."""
    return "".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def _outputs(cell: Part) -> list[dict[str, Any]]:
    outputs = cell.value.get("outputs")
    return [each for each in outputs if isinstance(each, dict)] if isinstance(outputs, list) else []


def _first_of(output: dict[str, Any], media_types: tuple[str, ...]) -> str:
    data = output.get("data")
    return next((_joined(data[each]) for each in media_types if isinstance(data, dict) and each in data), "")


def _picture(output: dict[str, Any]) -> str:
    return _first_of(output, _PICTURES)


def _output_text(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        frames = output.get("traceback")
        text = "\n".join(map(str, frames)) if isinstance(frames, list) else ""
        text = text or f"{output.get('ename')}: {output.get('evalue')}"
    else:
        text = _joined(output.get("text")) or _first_of(output, _TEXTS)
    # A progress bar redraws its line, and only the last drawing counts.
    lines = _COLOUR.sub("", text).rstrip().split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
