"""The screen of `/agents`."""
