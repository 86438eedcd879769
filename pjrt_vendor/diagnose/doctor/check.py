"""One line of `doctor`'s report."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warn", "fail", "skip"]


class Check(NamedTuple):
    name: str
    #: Only `fail` makes the verdict a no.
    status: Status
    detail: str
    hint: str = ""
