"""Measures how much of the main agent's context delegation saves, and what it costs in tokens and answers.

    python -m benchmarks context held-out [--model local] [--only TEXT] [--every N] [--timeout S]

Each question of explore.py goes to `depute -p` twice: as it comes, and with Explore's tools but no Agent.
What is scored is the main agent's answer. The figures are sums over the questions:

    taken in       the tool results and reports in the main agent's conversation
    children read  the same, for all other agents
    last context   the prompt and reply of the main agent's last request
    main billed    the prompts and replies of all its requests, whether or not a cache held them
    all billed     the same, for every agent

The first two are the receipts' `tokens_read`, an estimate from bytes. The model counts the others itself.
"""

from collections import Counter

import msgspec

from benchmarks.explore import Trial, exercises
from depute.core.events import Charged
from depute.core.model import Usage
from depute.journal.file import read_journal

CONDITIONS = {"delegating": ("-p",), "alone": ("-p", "--tools", "Read,Grep,Glob,Bash")}


def last_context(journal: str) -> int:
    charges = [each.usage for each in read_journal(journal) if isinstance(each, Charged)]
    # The embedded model's look-ups are replies that no inference made.
    return next((usage.total_tokens for usage in reversed(charges) if usage.total_tokens), 0)


def figures_of(trial: Trial) -> dict[str, int]:
    main, *children = trial.receipts
    billed = [msgspec.convert(receipt["usage"], Usage).total_tokens for receipt in trial.receipts]
    return {
        "questions": 1,
        "right": int(trial.is_right),
        "delegated": int(bool(children)),
        "taken in": main["tokens_read"],
        "children read": sum(child["tokens_read"] for child in children),
        "last context": last_context(main["journal"]),
        "main billed": billed[0],
        "all billed": sum(billed),
    }


def print_totals(totals: dict[str, Counter[str]]) -> None:
    print(f"\n{'':14}", *(f"{condition:>11}" for condition in totals))
    for figure in totals["delegating"]:
        print(f"{figure:14}", *(f"{total[figure]:11,}" for total in totals.values()))
    if read := totals["delegating"]["children read"]:
        print(
            f"The main agent took in {totals['delegating']['taken in'] / read:.1%} of what its children read."
        )


def main() -> None:
    totals = {condition: Counter[str]() for condition in CONDITIONS}
    try:
        for exercise in exercises(__doc__):
            pair = {name: figures_of(exercise.put_to(*command)) for name, command in CONDITIONS.items()}
            for condition, figures in pair.items():
                print(f"  {condition}: {figures}", flush=True)
                totals[condition].update(figures)
    except KeyboardInterrupt:  # A run takes long, and the questions that both have answered still count.
        print("Interrupted.")
    print_totals(totals)


if __name__ == "__main__":
    main()
