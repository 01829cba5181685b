"""The only durable state: a folder for each run, with an append-only file for each agent."""
