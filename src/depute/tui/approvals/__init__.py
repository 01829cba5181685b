"""The questions that wait for the user."""
