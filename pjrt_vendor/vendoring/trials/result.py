"""How one `[[test]]` ended."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TestResult:
    #: As the config has it, before its values are filled in.
    command: tuple[str, ...]
    #: passed, failed, or already-failing if it fails at the old pin too.
    status: str
    seconds: float
    #: The file with all that it printed.
    log: str
