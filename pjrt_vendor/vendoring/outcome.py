"""What a command did to a project, or would do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pjrt_vendor.core.errors import VendorError
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.vendoring.changes import Comparison
from pjrt_vendor.vendoring.edits.patching import PatchOutcome
from pjrt_vendor.vendoring.plan import FileOutcome


@dataclass(frozen=True)
class Conflict:
    #: Upstream's path.
    path: str
    #: The copy to edit, in the project.
    copy: str


@dataclass(frozen=True)
class Outcome:
    old: Pin
    new: Pin
    patches: Sequence[PatchOutcome]
    files: Sequence[FileOutcome] = ()
    #: Whether the project changed, or would without --dry-run.
    changed: bool = False
    comparison: Comparison = field(default_factory=Comparison)
    conflicts: Sequence[Conflict] = ()
    #: Why it stopped short. The rest of the outcome is still worth showing.
    failure: VendorError | None = None
