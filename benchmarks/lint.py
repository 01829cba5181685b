"""Times `depute lint`, from start to exit, on projects and marketplaces of several sizes.

    python -m benchmarks lint [FILES...]

The agents are made up, with prompts of about 5 KB. A third are read-only, so that their prompts are read
closely, and a tenth have a mistake. In `one template`, all descriptions are drawn from the same few words,
which is the worst case for finding those that are alike. The figure is the least CPU time of five runs.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = 5
WORDS = [f"{first}{second}" for first in "bcdfghklmnprstvw" for second in range(200)]
TOOLS = ("Read, Grep, Glob, Bash", "Read, Write, Edit, Bash", "Read, Edit, Grep, WebFetch")
MISTAKES = ("version: 2", "colour: red", "effort: huge", "disallowedTools: write")
SECTION = """\
## Step {number}
Read the code that the change touches, then its callers. Do not edit what you were not asked about.

- Check each boundary, and write down the input that fails.
- Run `git diff HEAD` and compare the result with what the tests expect.
- If a migration is involved, update your notes on the order of the deploy.

```python
def total(items):
    return sum(each.price * each.count for each in items)
```

Give the "why" of each finding in one sentence, with the line that shows it, and drop the rest.

"""
PROMPT = "".join(SECTION.format(number=number) for number in range(10))


def write_agents(folder: Path, numbers: range, words: list[str]) -> None:
    folder.mkdir(parents=True)
    for number in numbers:
        chance = random.Random(number)
        description = f"Use when {' '.join(chance.sample(words, 20))}."
        more = chance.choice(MISTAKES) if number % 10 == 0 else "color: blue"
        front = f"name: agent-{number}\ndescription: {description}\ntools: {TOOLS[number % 3]}\nmodel: sonnet"
        (folder / f"agent-{number}.md").write_text(f"---\n{front}\n{more}\n---\n{PROMPT}")


def write_marketplace(root: Path, files: int) -> None:
    entries = [{"name": f"kit-{start}", "source": f"./kit-{start}"} for start in range(0, files, 10)]
    for start in range(0, files, 10):
        write_agents(root / f"kit-{start}/agents", range(start, min(files, start + 10)), WORDS)
    (root / ".claude-plugin").mkdir()
    top = {"name": "shop", "owner": {"name": "Team"}, "plugins": entries}
    (root / ".claude-plugin/marketplace.json").write_text(json.dumps(top, indent=1))


def cpu_seconds(root: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "depute", "lint"], cwd=root, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=int, default=[1, 2000, 8000])
    for files in parser.parse_args().files:
        with tempfile.TemporaryDirectory() as folder:
            roots = {label: Path(folder, label) for label in ("project", "one template", "marketplace")}
            write_agents(roots["project"] / ".claude/agents", range(files), WORDS)
            write_agents(roots["one template"] / ".claude/agents", range(files), WORDS[:30])
            write_marketplace(roots["marketplace"], files)
            times = {label: min(cpu_seconds(root) for _ in range(RUNS)) for label, root in roots.items()}
            print(f"{files:6,} files  " + "  ".join(f"{label} {each:.2f} s" for label, each in times.items()))


if __name__ == "__main__":
    main()
