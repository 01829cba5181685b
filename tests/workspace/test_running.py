import asyncio

import pytest

from depute.workspace.running import running


async def run_missing():
    async with running("/no/such/program"):
        pass


async def test_a_program_that_cannot_start_raises():
    with pytest.raises(FileNotFoundError):
        await run_missing()


async def test_a_failed_start_does_not_hide_a_cancellation():
    task = asyncio.create_task(run_missing())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
