"""Pages that were fetched lately, or are on their way."""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Hashable
from time import monotonic
from typing import Any

from msgspec import Struct

from depute.core.calling import end_tasks
from depute.core.errors import ToolError
from depute.core.workspace import Content, Redirect

KEPT_SECONDS = 15 * 60
MAX_BYTES = 64 * 1024 * 1024
MAX_PAGES = 1000

Fetch = Callable[[], Coroutine[Any, Any, Content | Redirect]]


class _Kept(Struct, frozen=True):
    page: Content | Redirect
    size: int
    expires: float


class PageCache:
    def __init__(self) -> None:
        self._kept: dict[Hashable, _Kept] = {}
        self._coming: dict[Hashable, asyncio.Task[Content | Redirect | ToolError]] = {}

    async def get(self, key: Hashable, fetch: Fetch) -> Content | Redirect:
        """Agents that ask together share one fetch, which goes on if one of them is stopped."""
        if (kept := self._kept.pop(key, None)) and kept.expires > monotonic():
            self._kept[key] = kept
            return kept.page
        if key not in self._coming:
            self._coming[key] = asyncio.create_task(self._fill(key, fetch))
        outcome = await asyncio.shield(self._coming[key])
        if isinstance(outcome, ToolError):
            raise outcome
        return outcome

    async def _fill(self, key: Hashable, fetch: Fetch) -> Content | Redirect | ToolError:
        """Returns its error, because nobody may be left to take a raised one."""
        try:
            page = await fetch()
        except ToolError as error:
            return error
        finally:
            del self._coming[key]
        texts = (
            [page.url] if isinstance(page, Redirect) else [page.text, *(each.data for each in page.images)]
        )
        self._kept[key] = _Kept(page, sum(map(sys.getsizeof, texts)), monotonic() + KEPT_SECONDS)
        size = sum(each.size for each in self._kept.values())
        while size > MAX_BYTES or len(self._kept) > MAX_PAGES:
            size -= self._kept.pop(next(iter(self._kept))).size
        return page

    async def aclose(self) -> None:
        await end_tasks(*self._coming.values())
        self._kept.clear()
