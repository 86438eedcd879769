"""Progress bars."""

import atexit

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
    TextColumn,
    TimeElapsedColumn,
)
from rich.text import Text


class _AmountColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        if task.fields["in_bytes"]:
            return DownloadColumn().render(task)
        return MofNCompleteColumn().render(task) if task.total else Text()


def start_bars() -> Progress:
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        _AmountColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bars.start()
    # Ctrl-C leaves other threads' bars running, and with them the cursor hidden.
    atexit.register(bars.stop)
    return bars
