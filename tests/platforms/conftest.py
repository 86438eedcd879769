import pytest

from tests.platforms.packages import SetupError

# These tests take minutes, and install emulators. They run only when their file is named.
collect_ignore_glob = ["test_*.py"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    try:
        return (yield)
    except SetupError as error:
        pytest.exit(f"cannot set up the platform: {error}", returncode=1)
