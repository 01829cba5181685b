"""Measures whether the main agent hands a question over, and answers rightly from the report.

    python benchmarks/delegate.py held-out [--model local] [--cold] [--only TEXT] [--every N]

The questions and the scoring are those of explore.py. What is scored is the main agent's answer.
"""

from explore import measure


def main() -> None:
    trials = measure(["-p"], __doc__)
    children = [receipt for trial in trials for receipt in trial.receipts[1:]]
    delegated = sum(len(trial.receipts) > 1 for trial in trials)
    read, returned = (sum(child[count] for child in children) for count in ("tokens_read", "tokens_returned"))
    print(f"{delegated} of {len(trials)} delegated; children read {read:,} tokens and returned {returned:,}")


if __name__ == "__main__":
    main()
