import pytest

from tests.support.git_server import serve_git


@pytest.fixture
def server(tmp_path):
    """The repositories of the test's folder, over HTTP."""
    with serve_git(tmp_path) as serving:
        yield serving


@pytest.fixture
def remote(world, server, workspace):
    """The world's server, with the project set to read both repositories from it."""
    workspace.env["PJRT_VENDOR_SOURCE_URL"] = f"{server.url}/xla"
    workspace.env["PJRT_VENDOR_RELEASES_URL"] = f"{server.url}/zml"
    return server
