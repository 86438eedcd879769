import pytest

from tests.vendoring.world import World


@pytest.fixture
def world(tmp_path, workspace):
    return World(tmp_path, workspace)


@pytest.fixture
def real(workspace, xla_src, zml_src):
    """A workspace whose upstream is the real clones."""
    workspace.env["PJRT_VENDOR_SOURCE_URL"] = str(xla_src)
    workspace.env["PJRT_VENDOR_RELEASES_URL"] = str(zml_src)
    return workspace
