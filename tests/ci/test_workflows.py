"""The workflows' shell steps, against the stand-in, a local remote and a fake `gh`."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from pjrt_vendor.ci import scaffold
from tests.support import material
from tests.support.repos import git
from tests.support.runner import Job
from tests.support.scripts import sh_test
from tests.support.standin import ASSET, ROOTS_CONFIG
from tests.support.tiny_plugins import needs_linux_x86

BRANCH = "pjrt-vendor/upgrade"
HEADER = "vendor/include/xla/pjrt/c/pjrt_c_api.h"

# Its list has a fork's pull request from a branch of the same name, and ours once it is made.
FAKE_GH = """\
#!/usr/bin/env bash
set -eu
cd "$(dirname "$0")"
: "$GH_TOKEN"
case "$1 $2" in
  "auth setup-git") ;;
  "pr list")
    ours=$([ ! -e title ] || echo ', {"number": 7, "isCrossRepository": false}')
    jq -r "${@: -1}" <<< '[{"number": 3, "isCrossRepository": true}'"$ours]" ;;
  "pr create" | "pr edit")
    echo "$2 $3" >> calls
    printf %s "${@: -3:1}" > title
    cp "${@: -1}" body ;;
  *) exit 64 ;;
esac
"""


@pytest.fixture
def fakes(tmp_path):
    (tmp_path / "fakes").mkdir()
    return tmp_path / "fakes"


def fake(path, script):
    path.write_text(script)
    path.chmod(0o755)


@pytest.fixture
def run_job(project, repository, fakes, tmp_path):
    """Run a job in a fresh, shallow checkout of what `repository` has committed."""

    def run(workflow, name, context=(), code=0, artifacts=None, **options):
        temp = Path(tempfile.mkdtemp(dir=tmp_path))
        git(temp, "clone", "--quiet", "--depth=1", repository.url, "checkout")
        context = {"github.token": "token", **dict(context)}
        job = Job(temp / "checkout", temp, context, project.env, artifacts)
        job.env["PATH"] = f"{fakes}{os.pathsep}{job.env['PATH']}"
        text = scaffold.ci_files(project.root)[f".github/workflows/pjrt-vendor-{workflow}.yml"]
        (temp / "checkout/litter of a tool").touch()
        job.outputs = job.run_workflow(yaml.safe_load(text), name, **options)
        assert job.status == code, job.log
        return job

    return run


@pytest.fixture
def upgrade(run_job, fakes, tool, tmp_path):
    """Run both jobs, of which the first must end with `code`, and give them as one."""
    tool("jq")
    fake(fakes / "gh", FAKE_GH)

    def run(code=0):
        artifacts = Path(tempfile.mkdtemp(dir=tmp_path))
        job = run_job("upgrade", "upgrade", code=code, artifacts=artifacts)
        needs = {"needs.upgrade.outputs.title": job.outputs["title"]}
        job.log += run_job("upgrade", "pull-request", needs, artifacts=artifacts).log
        return job

    return run


@needs_linux_x86
def test_check_then_doctor_on_each_platform(project, repository, standin, run_job):
    project.run("upgrade", "--release", standin.current.tag)
    repository.commit({".gitignore": "vendor/"})
    (row,) = json.loads(run_job("check", "check").outputs["matrix"])["include"]
    job = run_job("check", "doctor", {f"matrix.{key}": value for key, value in row.items()})
    assert job.used["actions/cache"]["path"] == str(project.cache)
    assert "the numbers are right" in job.log


def test_install_needs_a_requirement(repository, run_job):
    repository.commit({})
    later = ("Check", "List the CPU plugins")
    job = run_job("check", "check", code=1, skip=later)
    assert "PJRT_VENDOR_REQUIREMENT" in job.annotations[0][2]

    wheel = str(material.wheel("cuda-toolkit==13.0.2"))
    job = run_job("check", "check", {"vars.PJRT_VENDOR_REQUIREMENT": wheel}, skip=later)
    assert [*job.temp.glob("pjrt-vendor/lib/*/site-packages/cuda_toolkit-13.0.2.dist-info")]
    assert str(job.temp / "pjrt-vendor" / "bin") in job.env["PATH"].split(os.pathsep)[:2]


def test_upgrade_keeps_one_pull_request(repository, standin, upgrade, fakes):
    def tip():
        return git(repository.path, "rev-parse", BRANCH)

    repository.commit({})
    job = upgrade()
    assert (fakes / "title").read_text() == f"Upgrade PJRT to {standin.newer.tag}"
    assert "0.90" in (fakes / "body").read_text(encoding="utf-8")
    assert (fakes / "body").read_text(encoding="utf-8") in job.summary
    assert "was not tested" in job.summary
    pushed = git(repository.path, "show", f"{BRANCH}:sub földer/{HEADER}")
    assert pushed == standin.newer.headers["xla/pjrt/c/pjrt_c_api.h"]

    first = tip()
    upgrade()
    assert tip() == first
    moved = repository.commit({"README": "The base branch moves."})
    upgrade()
    assert git(repository.path, "rev-parse", f"{BRANCH}^").decode().strip() == moved
    assert (fakes / "calls").read_text() == "create --head\nedit 7\nedit 7\n"

    git(repository.path, "switch", "--quiet", BRANCH)
    theirs = repository.commit({"fix": "A maintainer's own work."})
    git(repository.path, "switch", "--quiet", "main")
    assert "stays as it is" in upgrade().annotations[-1][2]
    assert tip().decode().strip() == theirs

    git(repository.path, "merge", "--quiet", BRANCH)
    assert "no newer release" in upgrade().summary
    assert (fakes / "calls").read_text().count("\n") == 3


def test_upgrade_says_when_it_meets_a_conflict(project, repository, standin, upgrade, fakes):
    project.edit(HEADER, "PJRT_API_MINOR 72", "PJRT_API_MINOR (72)")
    project.run("patch")
    repository.commit({})
    job = upgrade(code=1)
    title = f"Upgrade PJRT to {standin.newer.tag} (stopped: conflict)"
    assert (fakes / "title").read_text() == title
    assert "pjrt_c_api.h" in (fakes / "body").read_text(encoding="utf-8")
    assert "pjrt_c_api.h" in job.annotations[-1][2]
    assert git(repository.path, "diff", "main", BRANCH) == b""


def test_the_pull_request_says_what_the_tests_found(project, repository, standin, upgrade, fakes):
    config = project.read("pjrt-vendor.toml")
    script = f"echo ::notice::from a test; touch litter; ! grep 'MINOR 90' {HEADER}"
    project.configure(config, sh_test(script))
    repository.commit({})
    job = upgrade(code=1)
    assert (fakes / "title").read_text() == f"Upgrade PJRT to {standin.newer.tag} (stopped: test)"
    body = (fakes / "body").read_text(encoding="utf-8")
    assert "#define PJRT_API_MINOR 90" in body
    assert f"They pass at `{standin.current.tag} " in body
    assert f"| `{standin.newer.commit[:10]}` |" in body
    assert "did not finish" not in body
    assert "The tests were given no plugin" in body
    assert "notice" not in [level for level, _, _ in job.annotations]
    assert [*job.artifacts.glob("upgrade/*.log")]
    assert git(repository.path, "diff", "main", BRANCH) == b""


def test_a_project_that_follows_a_branch_is_tested(project, repository, standin, upgrade, fakes):
    source = f'[source]\nurl = "{standin.source_url}"\nbranch = "main"'
    project.env["PJRT_VENDOR_RELEASES_URL"] = standin.releases_url
    shutil.rmtree(project.root)
    project.configure(source, ROOTS_CONFIG, sh_test(f"touch litter; grep 'MINOR 90' {HEADER}"))
    project.run("upgrade", "--commit", standin.old.commit)
    repository.commit({})
    upgrade()
    assert (fakes / "title").read_text() == f"Upgrade PJRT to {standin.newer.commit[:12]}"
    assert "| `passed` |" in (fakes / "body").read_text(encoding="utf-8")
    changed = git(repository.path, "diff", "--name-only", "main", BRANCH).decode()
    assert HEADER in changed
    assert "litter" not in changed


def test_a_failing_commands_output_is_not_obeyed(project, repository, upgrade, fakes):
    script = "echo ::notice::from upstream; grep -q 'MINOR 72' \"$0\"/xla/pjrt/c/pjrt_c_api.h"
    command = json.dumps(["sh", "-c", script, "{headers}"])
    project.configure(project.read("pjrt-vendor.toml"), f"[[validate]]\ncommand = {command}")
    project.run("sync")
    repository.commit({})
    job = upgrade(code=1)
    assert "::notice::from upstream" in job.log
    assert "notice" not in [level for level, _, _ in job.annotations]
    assert (fakes / "title").read_text().endswith("(stopped: validation)")


def test_upgrade_names_a_conflict_that_is_not_its_own(project, repository, upgrade, fakes):
    project.write("patches/merged.patch", "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n")
    repository.commit({})
    assert "merged.patch has conflict markers" in upgrade(code=1).annotations[-1][2]
    assert not (fakes / "calls").exists()


def test_upgrade_opens_nothing_when_upstream_is_gone(project, repository, standin, upgrade, fakes):
    project.env["PJRT_VENDOR_RELEASES_URL"] = standin.releases_url + "-gone"
    repository.commit({})
    assert upgrade(code=3).annotations[-1][0] == "error"
    assert not (fakes / "calls").exists()


@needs_linux_x86
def test_cuda_job_installs_the_locked_libraries(project, repository, standin, run_job, fakes):
    # The CPU plugin plays the CUDA one, and pip only prints what it is asked for.
    config = project.read("pjrt-vendor.toml").replace("{asset}", ASSET)
    project.configure(config, '[plugins.cuda]\nlibrary = "libpjrt_cpu.so"')
    project.run("upgrade", "--release", standin.current.tag)
    repository.commit({})
    script = (
        f'[ "$2 $3" != "pip install" ] || exec cat "$5"\nexec {shlex.quote(sys.executable)} "$@"'
    )
    fake(fakes / "python", f"#!/bin/sh\n{script}\n")

    assert "PJRT_VENDOR_CUDA_RUNNER" in run_job("cuda", "cuda", code=1).annotations[0][2]
    job = run_job("cuda", "cuda", {"vars.PJRT_VENDOR_CUDA_RUNNER": "gpu"})
    assert "nvidia-cudnn-cu13==9.14.0" in job.log
    assert "the numbers are right" in job.log
