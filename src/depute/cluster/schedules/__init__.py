"""Runs that recur. Temporal keeps the times, and the store keeps what is to be run."""
