"""What a person is shown of a run, folded from its events."""
