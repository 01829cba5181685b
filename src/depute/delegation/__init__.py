"""The tree of agents: starting children, queueing them, and what passes between them and their parent."""
