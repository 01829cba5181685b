"""Calling the functions that a program hands to depute."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any


async def call(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """An ordinary function runs in a thread, so that it cannot hold up other agents."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **keywords)
    result = await asyncio.to_thread(function, *arguments, **keywords)
    return await result if inspect.isawaitable(result) else result
