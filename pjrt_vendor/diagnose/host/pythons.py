"""The user's Python packages. This tool may live in an environment of its own, as with pipx."""

import functools
import os
import shutil
import sys
from pathlib import Path

from pjrt_vendor.diagnose.host.system import output_of

_PRINT_PATH = "import sys; sys.stdout.buffer.write('\\n'.join(sys.path).encode(errors='replace'))"


def package_folders(package: str) -> list[Path]:
    """Each installed copy of a namespace package: the active environment's, PATH's, then ours."""
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    places = [str(Path(active, folder)) for folder in ("bin", "Scripts", "")] if active else []
    pythons = [shutil.which("python", path=os.pathsep.join(places))]
    pythons += map(shutil.which, ("python", "python3"))
    entries = [entry for python in pythons if python for entry in _import_path(python)]
    folders = (Path(entry, package) for entry in [*entries, *sys.path] if Path(entry).is_absolute())
    return list(dict.fromkeys(filter(os.path.isdir, folders)))


@functools.cache
def _import_path(python: str) -> list[str]:
    return (output_of(python, "-c", _PRINT_PATH) or "").splitlines()
