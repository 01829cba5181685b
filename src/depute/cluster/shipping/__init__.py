"""Bringing a project to a worker: a snapshot of the tree, or a clone of a repository that an item names."""
