"""`check --upstream`: rebuild the project from upstream, trusting nothing on disk."""

from pjrt_vendor.core.session import Session
from pjrt_vendor.project.lock import Lock
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import open_upstreams
from pjrt_vendor.vendoring import pipeline


def rebuilt_lock(project: Project, session: Session) -> Lock:
    upstream, catalog = open_upstreams(project, session)
    options = pipeline.Options(validate=False, regenerate=True, overwrite=True)
    return pipeline.run(project, project.lock.pin, upstream, catalog, session, options).plan.lock
