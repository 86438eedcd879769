"""The error that the header parsers share."""

from pjrt_vendor.core.errors import FindingError


class UnreadableHeaderError(FindingError):
    def __init__(self, path: str, cause: str, language: str = "C") -> None:
        super().__init__(
            f"cannot read {path} as {language}: {cause}",
            hint=f"If a patch or a rewrite rule edits this header, check that it leaves valid "
            f"{language}.",
            code="header",
        )
        self.path = path
