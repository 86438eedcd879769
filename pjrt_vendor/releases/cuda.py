"""The CUDA versions for the lock."""

from collections.abc import Mapping

from pjrt_vendor.project.fingerprint import section_hashes
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.releases.plugins import cuda_wheel


def cuda_versions(project: Project, catalog: Catalog, tag: str | None) -> Mapping[str, str]:
    """The versions of `cuda` and its libraries, for a cuda plugin from release `tag`.

    The lock answers where it can, so that `sync` needs no network. An upgrade has read the
    release anyway, and so corrects a lock from before its tag moved.
    """
    if tag is None:
        return {}
    lock, wheel = project.lock, cuda_wheel(project.config)
    if tag == (lock.cuda_release or lock.release) and not catalog.has_read(tag):
        sections = section_hashes(project.config)
        is_same_config = all(sections.get(n) == lock.config.get(n) for n in ("plugins", "releases"))
        # One release has several wheels, but one build of each archive.
        if is_same_config or (lock.cuda and catalog.provider.lists_plugins):
            return lock.cuda
    # A wheel's version need not have a tag.
    release = catalog.find(tag) if wheel else catalog.get(tag)
    return {"cuda": release.cuda, **release.cuda_libraries} if release and release.cuda else {}
