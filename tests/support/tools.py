"""One agent's tools without a model or a gate, and files for them to read."""

import io
from operator import methodcaller
from types import SimpleNamespace

from depute.core.errors import ToolError
from depute.core.places import Places
from depute.core.tools import Allowance, Batch, Output
from depute.tools import BUILT_IN
from depute.tools.parameters import BoundTool
from depute.workspace.files import LocalFiles


def files_in(folder):
    named = dict.fromkeys(
        ("cwd", "root", "home", "claude", "managed", "config", "data", "state", "cache"), folder
    )
    return LocalFiles(Places(extra_dirs=(), **named))


class Hands:
    def __init__(self, *, folder=None, web=None, limit=30_000):
        self._workspace = SimpleNamespace(files=folder and files_in(folder), web=web)
        self._limit = limit
        self.accesses = []
        """What a gate would have been asked about."""

    async def use(self, tool, **arguments):
        return await self._call(tool, arguments)

    async def text(self, tool, **arguments):
        return (await self._call(tool, arguments)).text

    async def _call(self, tool, arguments):
        try:
            action = BoundTool(BUILT_IN[tool], methodcaller("action", self._workspace)).prepare(arguments)
            self.accesses.append(action.access)
            return await action.run(Allowance(self._limit, True, "call", "key", Batch(0, 0), self._call))
        except ToolError as error:
            return Output(str(error), is_error=True)


def picture(size=(40, 30), kind="PNG", mode="RGB", colour="red", **options):
    from PIL import Image

    buffer = io.BytesIO()
    Image.new(mode, size, colour).save(buffer, kind, **options)
    return buffer.getvalue()


def pdf(*pages, trailer=""):
    """A page is its text, or None for one that has only a drawing."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for text in pages:
        lines = "".join(f"({line})' " for line in (text or "").splitlines())
        stream = "0 0 1 rg 0 0 612 792 re f" if text is None else f"BT/F 8 Tf 10 TL 20 780 Td{lines}ET"
        about = f"/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R"
        objects += [
            f"<</Type/Page/Parent 2 0 R{about}>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode()
