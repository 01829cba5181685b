"""Models: naming them, reaching them, and speaking their protocols."""
