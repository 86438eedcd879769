"""The limits on the user's own commands."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from pjrt_vendor.core import process
from pjrt_vendor.core.errors import VendorError
from tests.support.cli import COMMAND

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are sh scripts")


def generator(script):
    command = json.dumps(["sh", "-c", script, "{out}"])
    return f'[[bindings]]\nkind = "command"\ninto = "made"\ncommand = {command}\n'


def assert_ends(pid_file):
    try:
        job = psutil.Process(int(pid_file.read_text()))
        for _ in range(1000):
            if job.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        return
    job.kill()
    pytest.fail("the command's background job is still running")


def test_a_background_job_ends_with_its_generator(world, workspace):
    world.vendor_first(generator('(sleep 30; touch waited) & echo $! > pid; echo done > "$0/a"'))
    assert workspace.read("made/a") == "done\n"
    assert not (workspace.root / "waited").exists()
    assert_ends(workspace.root / "pid")


def test_a_flood_goes_to_a_log(world, workspace, tmp_path):
    lines = 1_000_000
    world.configure(generator(f"echo first; seq {lines}; echo last >/dev/stderr; exit 3"))
    result = workspace.run("upgrade", "--latest", code=1, env={"TMPDIR": str(tmp_path)})
    assert len(result.err) < 2000
    assert re.search(rf"(?s)status 3\n  first\n.*  {lines}\n  last\n", result.err)
    log = Path(re.search(r"whole output is in (.*)\]", result.err)[1])
    assert log.read_bytes().count(b"\n") == lines + 2
    assert list(tmp_path.glob("pjrt-vendor-*")) == [log]


def test_endless_output_is_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "LOG_LIMIT", 2_000_000)
    monkeypatch.setattr(process, "FILTER_LIMIT", 1_000_000)
    with pytest.raises(VendorError, match="printed more than the limit of 2 MB"):
        process.run_command(["yes"], tmp_path, title="it")
    with pytest.raises(VendorError, match="limit of 1 MB"):
        process.run_filter(["yes"], b"", tmp_path, title="it")


def test_a_timeout_stops_the_whole_command(tmp_path):
    script = "trap '' TERM; echo so far; sleep 600 & echo $! > pid; wait"
    with pytest.raises(VendorError, match=r"within 1 s\. It printed:\nso far") as caught:
        process.run_command(["sh", "-c", script], tmp_path, title="it", timeout=1)
    assert caught.value.code == "timeout"
    assert_ends(tmp_path / "pid")


@pytest.mark.parametrize(
    "table", [generator("sleep 600"), '[[validate]]\ncommand = ["sleep", "600"]\n']
)
def test_the_config_sets_the_timeout(world, workspace, table):
    world.configure(f"{table}timeout = 1")
    assert workspace.error("upgrade", "--latest")["code"] == "timeout"
    assert list(workspace.snapshot()) == ["pjrt-vendor.toml"]


def test_ctrl_c_leaves_no_process_behind(world, workspace):
    world.configure(generator("sleep 600 & echo $! > job; mv job pid; wait"))
    with subprocess.Popen(
        [*COMMAND, "upgrade", "--latest", "-q"], cwd=workspace.root, env=os.environ | workspace.env
    ) as command:
        while command.poll() is None and not (workspace.root / "pid").exists():
            time.sleep(0.01)
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
    assert_ends(workspace.root / "pid")


def test_a_filter_passes_every_byte_and_keeps_its_messages_apart(tmp_path):
    data = bytes(range(256)) * 8192
    script = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()[::-1]); sys.exit('said')"
    status, out, said = process.run_filter([sys.executable, "-c", script], data, tmp_path, title="")
    assert status == 1
    assert out == data[::-1]
    assert said == "said\n"
    late = ["sh", "-c", "echo early; (sleep 1.5; echo late) &"]
    assert process.run_filter(late, b"", tmp_path, title="")[1] == b"early\nlate\n"
    assert process.run_filter(["true"], data, tmp_path, title="") == (0, b"", "")
