"""Short ways to write files and to run a scripted agent."""

import json

import depute
from depute.testing import ScriptedModel


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        content = json.dumps(content, indent=1)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_agent(folder, name, fields="", body="Do the job."):
    text = f"---\nname: {name}\ndescription: A test agent.\n{fields}\n---\n{body}\n"
    return write(folder / ".claude" / "agents" / f"{name}.md", text)


def agent(**fields):
    return depute.Agent(**{"name": "tester", "prompt": "Do the job.", **fields})


def run_script(script, who=None, task="Go.", **options):
    """The report, and the model with its requests."""
    model = script if isinstance(script, ScriptedModel) else ScriptedModel(script)
    return depute.run(who or agent(), task, model=model, **options), model


def results_of(*calls, who=None, **options):
    """The result of each call, made in turns of their own. Edits are allowed unless a mode is given."""
    _, model = run_script([*calls, "Done."], who, **{"permission_mode": "acceptEdits", **options})
    return [result.content for result in model.results]


def notices_of(who, **options):
    events = []
    run_script(["Done."], who, on_event=events.append, **options)
    return "\n".join(event.text for event in events if isinstance(event, depute.events.Notice))
