"""The process that loads a plugin. It imports nothing from outside this folder but Python's own.

Its folder holds `job.json`, and may hold `bindings.py`, `program`, `options` and `argumentN`.
It adds `resultN`, and a line to `report` for each thing it learns, so that a crash loses nothing.
"""
