"""Holds an agent's shell in a process of its own, so that tests can run it as another user, or kill it."""

import asyncio
import os
import pickle
import sys
from contextlib import suppress

from depute.core.errors import DeputeError
from depute.workspace.sandbox import detect
from depute.workspace.shell import AgentShell


class Driver:
    async def detect(self, settings, environ):
        return await detect(settings, environ)

    async def open(self, sandbox, confinement):
        self.shell = AgentShell(sandbox, confinement, asyncio.Semaphore(64))

    async def run(self, *commands):
        return await asyncio.gather(*map(self.shell.run, commands))

    async def overlap(self, early, once_present, late):
        running = asyncio.create_task(self.shell.run(early))
        while not (once_present.exists() or running.done()):
            await asyncio.sleep(0.005)
        return await asyncio.gather(running, self.shell.run(late))

    async def cancel(self, command, once_present):
        running = asyncio.create_task(self.shell.run(command))
        while not (once_present.exists() or running.done()):
            await asyncio.sleep(0.005)
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
        return running.cancelled()

    async def descriptors(self):
        return len(os.listdir("/dev/fd"))

    async def close(self):
        await self.shell.aclose()


def serve():
    driver = Driver()
    with asyncio.Runner() as runner, suppress(EOFError):
        while True:
            name, arguments = pickle.load(sys.stdin.buffer)
            try:
                answer = runner.run(getattr(driver, name)(*arguments))
            except DeputeError as error:
                answer = error
            pickle.dump(answer, sys.stdout.buffer)
            sys.stdout.flush()


if __name__ == "__main__":
    serve()
