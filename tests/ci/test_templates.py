"""What `init --ci` and `init --skill` write, read without running it."""

import json
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import yaml

from pjrt_vendor import VendorError
from pjrt_vendor.ci import scaffold
from pjrt_vendor.core.paths import write_tree
from tests.support.cli import Workspace

ROOT = Path(__file__).parents[2]
COMMIT = "0123456789" * 4


@pytest.fixture
def installed_from(monkeypatch, tmp_path):
    def pretend(origin):
        files = {"direct_url.json": json.dumps(origin).encode()} if origin else {}
        distribution = metadata.Distribution.at(write_tree(tmp_path / "dist-info", files))
        monkeypatch.setattr(metadata, "distribution", lambda name: distribution)

    return pretend


def git_origin(url):
    return {"url": url, "vcs_info": {"vcs": "git", "commit_id": COMMIT}}


def test_this_repository_uses_the_templates(installed_from):
    installed_from({"url": ROOT.as_uri(), "dir_info": {}})
    for path, content in scaffold.ci_files(ROOT).items():
        assert (ROOT / path).read_bytes() == content, path


@pytest.mark.parametrize(
    ("origin", "default"),
    [
        (git_origin("https://example.org/a/b"), f" || 'git+https://example.org/a/b@{COMMIT}'"),
        (git_origin("https://u:key@example.org/b"), f" || 'git+https://example.org/b@{COMMIT}'"),
        (git_origin("https://example.org/it's"), f" || 'git+https://example.org/it''s@{COMMIT}'"),
        (git_origin("ssh://git@example.org/b"), ""),
        (git_origin("file:///somewhere/b"), ""),
        ({"url": "file:///somewhere/b", "dir_info": {}}, ""),
        ({"url": "file:///somewhere/b.whl", "archive_info": {}}, ""),
        (None, ""),
    ],
)
def test_only_a_source_that_a_runner_can_reach_is_filled_in(
    repository, installed_from, origin, default
):
    installed_from(origin)
    for content in scaffold.ci_files(repository.path).values():
        requirement = yaml.safe_load(content)["env"]["REQUIREMENT"]
        assert requirement == f"${{{{ vars.PJRT_VENDOR_REQUIREMENT{default} }}}}"


def test_a_copy_inside_the_repository_is_installed_by_its_path(repository, installed_from):
    installed_from({"url": (repository.path / "pjrt-vendor").as_uri(), "dir_info": {}})
    assert scaffold.own_requirement(repository.path / "project") == "./pjrt-vendor"


def test_workflows_pass_actionlint(repository, tool, installed_from):
    installed_from(git_origin("https://example.org/it's"))
    folder = """a "b": #c/é {setup}"""
    files = scaffold.ci_files(repository.path / folder)
    for content in files.values():
        assert yaml.safe_load(content)["defaults"]["run"]["working-directory"] == folder
    # Using the Action is what makes actionlint read action.yml.
    user = {
        "on": "push",
        "jobs": {"use": {"runs-on": "ubuntu-24.04", "steps": [{"uses": "./"}]}},
    }
    files[".github/workflows/use.yml"] = json.dumps(user).encode()
    write_tree(repository.path, files | {"action.yml": (ROOT / "action.yml").read_bytes()})
    for top in (repository.path, ROOT):
        command = [tool("actionlint"), f"-shellcheck={tool('shellcheck')}"]
        subprocess.run(command, cwd=top, check=True)


def test_no_expression_in_a_script_and_no_permission_to_spare():
    scripts = yaml.safe_load((ROOT / "action.yml").read_bytes())["runs"]["steps"]
    permissions = {}
    for content in scaffold.ci_files(ROOT).values():
        workflow = yaml.safe_load(content)
        assert workflow["permissions"] == {}
        for name, job in workflow["jobs"].items():
            scripts += job["steps"]
            permissions[name] = job["permissions"]
    assert not [step for step in scripts if "${{" in step.get("run", "")]
    assert permissions == {
        **{name: {"contents": "read"} for name in ("check", "doctor", "cuda", "upgrade")},
        "pull-request": {"contents": "write", "pull-requests": "write"},
    }


def test_the_job_that_may_write_runs_nothing_of_the_project():
    content = scaffold.ci_files(ROOT)[".github/workflows/pjrt-vendor-upgrade.yml"]
    jobs = yaml.safe_load(content)["jobs"]
    assert "secrets." not in json.dumps(jobs["upgrade"])
    assert "Install the project's own tools" in [s.get("name") for s in jobs["upgrade"]["steps"]]
    scripts = [step["run"] for step in jobs["pull-request"]["steps"] if "run" in step]
    assert not re.search("python|pjrt.vendor", "".join(scripts))


@pytest.mark.parametrize("file", [".github/workflows/r.yml", ".github/**/*.yml", "r.yml"])
def test_init_warns_of_a_bump_that_the_default_token_cannot_push(repository, tmp_path, file):
    repository.commit({".github/workflows/r.yml": "cuda: 12", "r.yml": "cuda: 12"})
    project = Workspace(repository.path, tmp_path / "cache")
    project.configure(f"[[bump]]\nfile = '{file}'\npattern = 'cuda: (.*)'\nvalue = '{{cuda}}'")
    warnings = "".join(project.run("init", "--ci", "--json").json["warnings"])
    assert ("PJRT_VENDOR_TOKEN" in warnings) == (file != "r.yml")


@pytest.mark.parametrize("name", ["${{ secrets.KEY }}", "two\nlines"])
def test_a_folder_name_that_would_not_stay_text_is_refused(repository, name):
    with pytest.raises(VendorError, match="cannot be written"):
        scaffold.ci_files(repository.path / name)


def test_the_runbook_names_real_commands_and_flags(repository, workspace):
    (content,) = scaffold.skill_files(repository.path / "bindings").values()
    text = content.decode()
    assert yaml.safe_load(text.split("---")[1]).keys() == {"name", "description"}
    assert "` bindings `" in text
    commands = set(re.findall(r"`pjrt-vendor ([\w-]+)", text))
    helps = "".join(workspace.run(command, "--help").out for command in commands)
    assert set(re.findall(r"--\w[\w-]*", text.split("---", 2)[2])) <= set(re.split(r"[\s,]", helps))


def test_the_pre_commit_hook_fails_on_drift(project):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    program, *arguments = hook["entry"].split()
    command = [Path(sys.executable).with_name(program)]
    assert not hook["pass_filenames"]
    project.run(*arguments, command=command)
    project.write("vendor/include/xla/ffi/api/ffi.h", "edited")
    project.run(*arguments, command=command, code=1)
