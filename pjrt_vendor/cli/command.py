"""What every command shares: four options, and errors turned into exit codes."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Concatenate, ParamSpec

import typer

from pjrt_vendor.cli.terminal import SHARED_OPTIONS, Terminal

P = ParamSpec("P")


def command(function: Callable[Concatenate[Terminal, P], None]) -> Callable[..., None]:
    """Make a typer command of a function whose first parameter is the `Terminal`."""

    @functools.wraps(function)
    def run(*args: Any, **options: Any) -> None:
        terminal = Terminal(**{name: options.pop(name) for name in SHARED_OPTIONS})
        raise typer.Exit(terminal.attempt(lambda _: function(terminal, *args, **options)))

    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False,
            annotation=Annotated[bool, typer.Option(*flags, help=text)],
        )
        for name, (flags, text) in SHARED_OPTIONS.items()
    ]
    parameters = [*list(inspect.signature(function).parameters.values())[1:], *shared]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
