import os
from pathlib import Path

import pytest

from tests.support.repos import Repo
from tests.support.world import ROOTS

CUDA_12 = ("12.9.1", "sm_50,sm_60,sm_70,sm_80,sm_90,compute_120")
CUDA_13 = ("13.0.0", "sm_75,sm_80,sm_90,compute_120")


class JaxRepo(Repo):
    """Stands in for jax-ml/jax, in the layout that it has today."""

    def release(self, version, commit, builds=(CUDA_12, CUDA_13), file="revision.bzl"):
        bazelrc = "".join(
            f'common:cuda_v{cuda[:2]} --repo_env=HERMETIC_CUDA_VERSION="{cuda}"\n'
            f'common:cuda_v{cuda[:2]} --repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES="{gpus}"\n'
            for cuda, gpus in builds
        )
        pin = f'# Update XLA_COMMIT.\nXLA_COMMIT = "{commit}"\nXLA_SHA256 = "{"0" * 64}"\n'
        self.commit({f"third_party/xla/{file}": pin, ".bazelrc": bazelrc}, tag=f"jax-v{version}")


@pytest.fixture
def follow(world, workspace):
    """Write a config with more lines under `[source]`, and then more tables."""

    def configure(source="", *tables, roots=ROOTS):
        workspace.configure(f'[source]\nurl = "{world.xla.url}"\n{source}', roots, *tables)

    return configure


@pytest.fixture
def jax(world, tmp_path):
    """JAX 0.9.0 and 0.10.0, at the world's two commits."""
    repo = JaxRepo(tmp_path / "jax")
    repo.commit({"README.md": "Before it pinned XLA."}, tag="jax-v0.1.0")
    repo.release("0.9.0", world.first, file="workspace.bzl")
    repo.commit({}, tag="jaxlib-v9.0.0")
    repo.release("0.10.0", world.second)
    repo.table = f'[releases]\nkind = "jax"\nurl = "{repo.url}"\n'
    return repo


@pytest.fixture(scope="session")
def jax_src():
    if not os.environ.get("JAX_SRC"):
        pytest.skip("set JAX_SRC to a clone of jax-ml/jax")
    return Path(os.environ["JAX_SRC"]).resolve()
