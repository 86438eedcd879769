"""Do the task that `job.json` names."""

import faulthandler
import json
import os
import runpy
import sys
from pathlib import Path
from typing import Any

from .api import Api, RefusalError, Say, Start, load
from .client import Client
from .ffi import try_ffi
from .trials import try_functions


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_bytes())
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with (folder / "report").open("w", buffering=1) as report:

        def say(**facts: Any) -> None:
            report.write(json.dumps(facts) + "\n")
            # Ends a hung plugin even if the parent was killed.
            faulthandler.dump_traceback_later(job["timeout"] + 5, exit=True)

        try:
            say(step="load")
            _work(folder, job, say)
            say(finished=True)
        except RefusalError as error:
            say(refusal=str(error), code=error.code, calling=error.function)
        except (KeyError, AttributeError) as error:
            say(refusal=f"the header lacks a name that upstream's has: {error}")
        except OSError as error:
            # On Windows, ctypes turns a crash in the plugin into this.
            say(exception=getattr(error, "winerror", None), crash=str(error))
    # A plugin's destructors can hang, and nothing is left to save.
    os._exit(0)


def _work(folder: Path, job: dict[str, Any], say: Say) -> None:
    address = load(job["library"])
    start = Start.from_address(address)
    version = (start.major, start.minor)
    if not (folder / "bindings.py").exists():
        say(version=version)
        return
    bindings = runpy.run_path(str(folder / "bindings.py"))
    say(version=version, header_version=(bindings["PJRT_API_MAJOR"], bindings["PJRT_API_MINOR"]))
    if start.major != bindings["PJRT_API_MAJOR"]:
        return
    api = Api(address, bindings, say, job.get("broken", ()))
    say(step="client", functions=api.presence)
    client = Client(api, (folder / "options").read_bytes(), is_gpu=job["is_gpu"])
    program = (folder / "program").read_bytes()
    arguments = [
        (element, shape, (folder / f"argument{n}").read_bytes())
        for n, (element, shape) in enumerate(job["arguments"])
    ]
    if job["task"] == "functions":
        try_functions(client, program, arguments, job["names"], blind=job["blind"])
    elif job["task"] == "ffi":
        try_ffi(client)
    else:
        say(platform=client.platform(), devices=client.device_kinds(), step="compile")
        executable = client.compile(program)
        say(step="run")
        outputs = enumerate(client.run(executable, arguments))
        say(results=[client.download(buffer, folder / f"result{n}") for n, buffer in outputs])
