"""Finding where files moved."""

import random

import pytest

from pjrt_vendor.upstream import moves
from tests.support.repos import Repo, git


def reorganized(count, seed):
    """Files with much in common, and the same files renamed and edited, among unrelated ones."""
    chance = random.Random(seed)
    common = [f"#include <library{n}.h>\n" for n in range(12)]

    def source(number):
        return [*chance.sample(common, 6), *(f"int item_{number}_{n}();\n" for n in range(30))]

    old, new = {}, {}
    for number in range(count):
        lines = source(number)
        old[f"old/{number}.h"] = "".join(lines).encode()
        for _ in range(chance.randrange(6)):
            lines[chance.randrange(len(lines))] = f"int edit_{chance.random()}();\n"
        name = chance.choice([f"{number}.h", f"renamed{number}.h", f"{number}/common.h"])
        new[f"new/{name}"] = "".join(lines if number % 10 else source(-number - 1)).encode()
    return old, new


@pytest.mark.parametrize("count", [3, 150])
def test_finds_the_moves_that_git_does(tmp_path, count):
    old, new = reorganized(count, seed=count)
    repo = Repo(tmp_path / "repo")
    commits = repo.commit(old), repo.commit(dict.fromkeys(old) | new)
    listed = git(repo.path, "diff", "-M", "--diff-filter=R", "--name-status", *commits).decode()
    expected = dict(line.split("\t")[1:] for line in listed.splitlines())
    assert len(expected) >= count * 2 // 3
    assert moves.find_moves(old, new) == expected


def test_identical_files_keep_their_names():
    old = {f"old/{n}.h": b"#pragma once\n" for n in range(100)}
    new = {path.replace("old", "new"): data for path, data in old.items()}
    assert moves.find_moves(old, new) == dict(zip(old, new, strict=True))


def test_comparisons_grow_with_the_files_and_not_their_square(monkeypatch):
    compared, share = [], moves._share
    monkeypatch.setattr(moves, "_share", lambda *pair: compared.append(pair) or share(*pair))
    assert len(moves.find_moves(*reorganized(1000, seed=0))) == 900
    assert len(compared) < 6 * 1000
