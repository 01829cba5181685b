"""The small program that stands between depute and each command.

It runs in a bare interpreter, once for every command, so its start-up is most of what a command costs.
Its modules import each other by their full names, and otherwise only what is built into Python: `posix`
for `os`, `_signal` for `signal` and `_ctypes` for `ctypes` save a third of that time.
"""
