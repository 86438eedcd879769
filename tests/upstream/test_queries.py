"""What releases, bisect and adoption ask of a repository, against git's own answers."""

import os
from itertools import product

import pytest

from pjrt_vendor.core.errors import OutsideError, UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.upstream import ancestry
from pjrt_vendor.upstream.ancestry import commits_between, is_ancestor
from pjrt_vendor.upstream.remote import WHOLE_HISTORY
from pjrt_vendor.upstream.revisions import branch_tip
from pjrt_vendor.upstream.snapshot import Upstream
from tests.support.repos import Repo, git


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PJRT_VENDOR_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture(params=["http", "clone"])
def upstream(request, repo, server):
    return Upstream(f"{server.url}/repo" if request.param == "http" else str(repo.path), Session())


def test_a_few_files_at_many_commits(repo, upstream, server):
    wanted = {}
    for n in range(4):
        others = {f"other/{n}-{m}-{os.urandom(30).hex()}": "" for m in range(100)}
        files = {"a/b/pin": f"pin {n}".encode(), "patches/é.patch": f"patch {n}".encode()}
        wanted[repo.commit({**others, **files, "a/b/pin2": "", "patches/deep/x": ""})] = files
    wanted[repo.commit({"a/b/pin": None, "patches/é.patch": None})] = {}
    paths = ["a/b/pin", "a/none", "a/b", "patches/"]
    assert upstream.repository.read_files([*wanted, "a" * 40], paths) == wanted
    assert server.sent < 10_000


def test_ancestry_across_a_merge_of_an_old_branch(repo, upstream, tmp_path):
    root = repo.commit({"api/a.h": "0"})
    good = repo.commit({"api/a.h": "1"})
    git(repo.path, "checkout", "--quiet", "-b", "side", root)
    side = repo.commit({"api/side.h": ""})
    git(repo.path, "checkout", "--quiet", "main")
    unrelated = repo.commit({"docs": ""})
    git(repo.path, "merge", "--quiet", "--no-commit", "side")
    merge = repo.commit({}, tag="Merge")
    bad = repo.commit({"third_party/tsl/tsl/t.h": ""})

    for older, newer in product([good, side, bad], [side, unrelated, bad]):
        ancestors = git(repo.path, "rev-list", newer).decode().split()
        assert is_ancestor(upstream, older, newer) == (older in ancestors)
    assert [each.id for each in commits_between(upstream, good, bad)] == [unrelated, merge, bad]
    first, second = commits_between(upstream, good, bad, ["api", "tsl/t.h"])
    assert first.id == merge
    assert first.subject == "Merge"
    assert first.date.startswith("2025-01-05T00:00:00")
    assert second.id == bad
    assert commits_between(upstream, good, good) == []
    with pytest.raises(UsageError, match="not an ancestor"):
        commits_between(upstream, bad, good)
    with pytest.raises(UsageError, match="has no commit"):
        is_ancestor(upstream, "a" * 40, good)


def test_ancestry_fetches_little_that_is_older(repo, server, monkeypatch):
    monkeypatch.setattr(ancestry, "_DEPTHS", (2, 3, WHOLE_HISTORY))
    git(repo.path, "commit", "--quiet", "--allow-empty", "-m", os.urandom(20_000).hex())
    older, _, newer = (repo.commit({}) for _ in range(3))
    upstream = Upstream(f"{server.url}/repo", Session())
    assert is_ancestor(upstream, older, newer)
    assert not is_ancestor(upstream, newer, older)
    assert server.sent < 10_000


@pytest.mark.parametrize("as_url", [False, True])
def test_a_gap_in_history_is_not_an_answer(repo, tmp_path, as_url):
    older, _, newer = repo.commit({}, tag="old"), repo.commit({}), repo.commit({})
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "--quiet", "--depth=1", repo.url, clone)
    git(clone, "fetch", "--quiet", "--depth=1", "origin", "tag", "old")
    upstream = Upstream(clone.as_uri() if as_url else str(clone), Session())
    with pytest.raises(OutsideError, match="shallow"):
        is_ancestor(upstream, older, newer)
    wants = ["+refs/heads/main:refs/heads/main"]
    for source, expected in ((upstream, True), (Upstream(repo.url, Session()), False)):
        with source.repository.open("history", wants, leave_out="tree:0", history=True) as found:
            assert found.is_shallow() == expected


def test_branches_and_tags(repo, upstream):
    first, second = repo.commit({}, tag="light"), repo.commit({})
    git(repo.path, "tag", "-a", "-m", "Annotated", "main", first)
    assert upstream.repository.tags() == {"light": first, "main": first}
    assert branch_tip(upstream, "main") == second
    with pytest.raises(UsageError, match="Did you mean main"):
        branch_tip(upstream, "mian")


def test_a_pattern_that_matches_no_tag_is_no_failure(repo, upstream):
    repo.commit({})
    wants = ["+refs/tags/none-*:refs/tags/none-*"]
    with upstream.repository.open("tags", wants, leave_out="tree:0") as found:
        assert found.git("for-each-ref", "refs/tags") == b""


def test_a_clones_branch_is_as_new_as_its_last_fetch(repo, tmp_path):
    repo.commit({})
    git(tmp_path, "clone", "--quiet", repo.url, "clone")
    newest = repo.commit({})
    git(tmp_path / "clone", "fetch", "--quiet")
    assert branch_tip(Upstream(str(tmp_path / "clone"), Session()), "main") == newest
