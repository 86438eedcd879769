"""`check --upstream`: find what hashes cannot, a lock that was made to agree with an edit."""

from collections.abc import Mapping

from pjrt_vendor.core.hashing import has_hash
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.lock import LOCK_NAME
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import open_upstreams
from pjrt_vendor.vendoring import pipeline
from pjrt_vendor.vendoring.drift import differences


def verify(project: Project, session: Session) -> tuple[list[tuple[str, str]], Mapping[str, str]]:
    """How the project differs from a rebuild, and the files that a rebuild could not judge."""
    lock = project.lock
    options = pipeline.Options(validate=False, regenerate=True, overwrite=True)
    plan = pipeline.run(project, lock.pin, *open_upstreams(project, session), session, options).plan
    rebuilt = plan.lock
    found = [
        (path, f"was {verb}, compared with a rebuild from upstream")
        for path, verb in differences(rebuilt.owned, lock.owned)
        if verb != "changed" or not has_hash(project.read(path) or b"", rebuilt.owned[path])
    ]
    if rebuilt.api_version != lock.api_version:
        found.append((LOCK_NAME, f"should have api_version {rebuilt.api_version}"))
    for name, _ in differences(rebuilt.values, lock.values):
        found.append((LOCK_NAME, f"should have {rebuilt.values.get(name, 'nothing')} for {name}"))
    return found, plan.unverified
