"""Runs the benchmark that is named, or all that need no model. From the project's root, on Linux."""

import argparse
import subprocess
import sys

SCRIPTED = {
    "fan_out": "100 and 1,000 children, beside Claude Code, deepagents, pydantic-ai and OpenAI Agents",
    "overhead": "start-up, listing, a long conversation, searches and a sandboxed command",
    "trees": "the default limits, a shared prefix and resuming",
    "writers": "isolated copies and snapshots",
    "lint": "depute lint",
    "routing": "finding the right agent",
    "commands": "each command and the Python API, at three sizes",
    "soak": "10,000 agents on a failing server",
    "tools": "the web, image, PDF and notebook tools",
    "mcp_client": "MCP servers",
    "stats": "depute agents stats",
    "keystrokes": "the delay of a key in the interface",
    "transcript": "single frames of the interface",
    "page": "a run as a web page",
    "cluster": "sweeps on a cluster",
}
ON_A_MODEL = {
    "context": "the context that delegation saves",
    "explore": "how often Explore is right",
    "review": "the planted bugs that depute review finds",
}


def main() -> int:
    known = SCRIPTED | ON_A_MODEL
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"  {name:12}{about}" for name, about in known.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", nargs="?", choices=known, metavar="NAME", help="one of those below")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for that benchmark")
    options = parser.parse_args()
    failed = []
    for name in [options.name] if options.name else SCRIPTED:
        print(f"\n## {name}: {known[name]}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *options.arguments]):
            failed.append(name)
    if failed:
        print(f"\nFailed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
