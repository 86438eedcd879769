import pytest

from tests.support.cli import Workspace
from tests.support.repos import Repo
from tests.support.standin import ROOTS_CONFIG


@pytest.fixture
def repository(tmp_path):
    return Repo(tmp_path / "my repo")


@pytest.fixture
def project(repository, standin, tmp_path):
    """A project at the old release, in a subfolder of `repository`, not yet committed."""
    project = Workspace(repository.path / "sub földer", tmp_path / "cache")
    project.configure(standin.config, ROOTS_CONFIG, '[plugins.cpu]\nplatforms = ["linux-amd64"]')
    project.run("upgrade", "--release", standin.old.tag)
    return project
