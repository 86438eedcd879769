"""JSON from which a binding's own installer downloads and verifies the right plugin."""

import json
from collections.abc import Iterator

from pjrt_vendor.bindings import Generated, Inputs
from pjrt_vendor.core.hashing import has_hash
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.bindings import Bindings
from pjrt_vendor.project.project import Project


def generate(settings: Bindings, inputs: Inputs, session: Session) -> Generated:
    text = json.dumps(inputs.manifest, indent=2) + "\n"
    return Generated({settings.output_file("plugins.json"): text.encode()})


def manifest_drift(project: Project) -> Iterator[tuple[str, str]]:
    """Each manifest that the lock has left behind, as a fetch of a replaced asset does."""
    lock = project.lock
    hashes = [entry.sha256 or "" for plugin in lock.plugins.values() for entry in plugin.values()]
    manifests = (entry.files for entry in lock.bindings if entry.kind == "manifest")
    for path, digest in (item for files in manifests for item in files.items()):
        data = project.read(path) or b""
        if has_hash(data, digest) and not all(sha256.encode() in data for sha256 in hashes):
            yield path, "lacks a plugin's hash that the lock has"
