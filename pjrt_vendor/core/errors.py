"""The failures that a user can meet, each with its exit code."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager


class VendorError(Exception):
    """A failure with a cause for the user (`message`) and a next step (`hint`).

    `code` is a stable word for programs. `details` join `error` at the top of the JSON output.
    """

    exit_code = 1
    default_code = "failed"

    def __init__(
        self,
        message: str,
        *,
        hint: str = "",
        code: str | None = None,
        details: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.code = code or self.default_code
        self.details = dict(details or {})

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class FindingError(VendorError):
    """The tool worked and found a problem: drift, a conflict, a bad hash."""


class UsageError(VendorError):
    """The command line is wrong."""

    exit_code = 2
    default_code = "usage"


class ConfigError(UsageError):
    """The config is wrong."""

    default_code = "config"


class OutsideError(VendorError):
    """The network, git or the disk failed."""

    exit_code = 3
    default_code = "network"


class InterruptError(VendorError):
    """Ctrl-C or a signal ended the command."""

    exit_code = 130
    default_code = "interrupted"


@contextmanager
def as_vendor_errors() -> Iterator[None]:
    """The boundary of the command line and the Python API: only a `VendorError` gets out."""
    try:
        yield
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        hint = "Check the path, its permissions and the free space, then try again."
        raise OutsideError(f"{place}{error.strerror or error}", hint=hint, code="disk") from error
    except VendorError:
        raise
    except Exception as error:
        raise OutsideError(
            f"pjrt-vendor failed in a way that it did not foresee: {type(error).__name__}: {error}",
            hint="This is a bug. Please report it, with the output of the same command with -v.",
            code="internal",
        ) from error


def offline_error(what: str) -> OutsideError:
    return OutsideError(
        f"{what} is not in the cache, and --offline forbids fetching it",
        hint="Run the command once without --offline.",
        code="offline",
    )


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint that names the nearest known words, or all of them when few and none is near."""
    from difflib import get_close_matches

    choices = sorted(known)
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=3):
        return f"Did you mean {' or '.join(by_folded[name] for name in near)}?"
    return f"Choose from: {', '.join(choices)}." if 0 < len(choices) <= 15 else ""
