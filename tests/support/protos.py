"""Protos from a real clone of XLA."""

import re

from tests.support.repos import git


def proto_closure(clone, commit, roots):
    """Those of `roots` that exist at `commit`, and all that they import, by import path."""
    listed = git(clone, "ls-tree", "-r", "--name-only", commit).decode().splitlines()
    paths = {path.removeprefix("third_party/tsl/"): path for path in listed}
    files, waiting = {}, list(roots)
    while waiting:
        name = waiting.pop()
        if name in paths and name not in files:
            files[name] = git(clone, "show", f"{commit}:{paths[name]}")
            waiting += re.findall(r'(?m)^import (?:public )?"(.+?)"', files[name].decode())
    return files
