"""`depute worker`. A part of a job is one top agent with all that it starts, and is one activity."""
