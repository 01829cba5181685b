"""Scripts for a tree of agents. They keep no state, so they serve a resumed run too."""

import asyncio

import depute
from depute.testing import ScriptedModel, call
from tests.support.servers import Call


def hand(task, kind="general-purpose", **more):
    return call("Agent", prompt=task, subagent_type=kind, **more)


def hand_on_wire(task, kind="general-purpose", **more):
    return Call("Agent", {"prompt": task, "subagent_type": kind, **more})


def task_of(request):
    """The first word that the agent was told."""
    return request.messages[0].text.split()[0]


def heard(request):
    """All that is new in a request: results, then messages."""
    return "\n".join(getattr(block, "content", None) or block.text for block in request.messages[-1].blocks)


def _turn(turns, number, request):
    turn = turns[min(number, len(turns) - 1)]
    return turn(request) if callable(turn) else turn


class Cast(ScriptedModel):
    """Gives each agent the turns that stand under the first word of its task. The last turn repeats."""

    def __init__(self, parts, **options):
        super().__init__(lambda each: _turn(parts[task_of(each)], len(each.messages) // 2, each), **options)

    def of(self, task):
        return [request for request in self.requests if task_of(request) == task]


def on_wire(parts):
    """The same, for a `ModelServer` that speaks Messages."""
    return lambda request: _turn(parts[request.prompts[0].split()[0]], len(request.items) // 2, request)


def run_tree(parts, prompt="main", agent=None, **options):
    """Every receipt, the main agent's first, and the model."""
    model = parts if isinstance(parts, ScriptedModel) else Cast(parts)

    async def run():
        async with asyncio.timeout(60), depute.Runtime(model=model, **options) as runtime:
            await runtime.prompt(prompt, agent=agent)
        assert asyncio.all_tasks() == {asyncio.current_task()}
        return runtime.reports

    return asyncio.run(run()), model


async def forever(_):
    await asyncio.Event().wait()


async def until(is_so):
    async with asyncio.timeout(30):
        while not is_so():
            await asyncio.sleep(0.005)
