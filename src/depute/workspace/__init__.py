"""The files and processes that an agent can reach."""
