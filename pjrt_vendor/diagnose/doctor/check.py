"""One line of `doctor`'s report."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    name: str
    #: Only `fail` makes the verdict a no.
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    hint: str = ""
