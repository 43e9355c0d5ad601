"""The commands. Each one reads its flags, calls into another package, and prints what comes back.

`main.py` has the table of commands, and imports only the module of the one that is run. Most modules are named after
their command. `review.py` has `library set`, `unset` and `check`, `streams.py` has `tail` and `stream`, and `up.py`
also has `broker`. The `demo` command has a package of its own.

The commands share their flags (`flags.py`, `file_flags.py`), their output (`terminal.py`, `watch.py`, `plots.py`,
`logs.py`) and their event loop (`loop.py`).
"""
