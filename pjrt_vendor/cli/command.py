"""What every command shares: four options, and errors turned into exit codes."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Concatenate, ParamSpec

import typer

from pjrt_vendor.cli.terminal import Terminal
from pjrt_vendor.core.errors import OutsideError, VendorError

P = ParamSpec("P")

_SHARED_OPTIONS = {
    "as_json": (["--json"], "Print the result as JSON."),
    "offline": (["--offline"], "Use only the cache and local paths."),
    "quiet": (["--quiet", "-q"], "Print only values, warnings and errors."),
    "verbose": (["--verbose", "-v"], "Print every step and detail."),
}


def command(function: Callable[Concatenate[Terminal, P], None]) -> Callable[..., None]:
    """Make a typer command of a function whose first parameter is the `Terminal`."""

    @functools.wraps(function)
    def run(*args: Any, **options: Any) -> None:
        terminal = Terminal(**{name: options.pop(name) for name in _SHARED_OPTIONS})
        try:
            function(terminal, *args, **options)
        except BrokenPipeError:
            raise
        except (VendorError, OSError) as error:
            failure = error if isinstance(error, VendorError) else _disk_error(error)
            terminal.fail(failure)
            raise typer.Exit(failure.exit_code) from None

    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False,
            annotation=Annotated[bool, typer.Option(*flags, help=text)],
        )
        for name, (flags, text) in _SHARED_OPTIONS.items()
    ]
    parameters = [*list(inspect.signature(function).parameters.values())[1:], *shared]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _disk_error(error: OSError) -> OutsideError:
    place = f"{error.filename}: " if error.filename else ""
    return OutsideError(
        f"{place}{error.strerror or error}",
        hint="Check the path, its permissions and the free space, then run the command again.",
        code="disk",
    )
