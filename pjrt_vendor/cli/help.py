"""Help without Python's types in it."""

import re
from typing import Any

from typer.core import TyperArgument, TyperCommand

_RANGE = re.compile(r"(; |\s*\[)[^\[;]*x[<>]=\d+\]$")


class PlainHelp(TyperCommand):
    """Typer writes `{OLD}` in the usage line, and `OLD <str>  [required]` below it."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                name, text = record
                if isinstance(parameter, TyperArgument):
                    sections["Arguments"].append((name.split()[0], parameter.help or ""))
                else:
                    text = _RANGE.sub(lambda match: "]" if match[1] == "; " else "", text)
                    sections["Options"].append((name, text))
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
