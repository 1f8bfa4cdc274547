"""How every command prints: results on stdout, progress and warnings on stderr, users' text as text."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Annotated

import typer
from pydantic_core import to_jsonable_python

from beliefkit.cli.flags import render_flags, render_nested_flags

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]

_SECONDS_BETWEEN_LINES = 10
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _printable(text: str) -> str:
    """Spell out control characters, so that stored text cannot drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def say(text: str = "") -> None:
    print(_printable(render_flags(text)), flush=True)


def warn(text: str) -> None:
    print(_printable(render_flags(text)), file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(to_jsonable_python(render_nested_flags(document)), ensure_ascii=False, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(_printable(name)), overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else _printable(str(cell))) for cell in row))
    if title:
        say(title)
    # A pipe has no width to fit, and folded cells cannot be searched.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip(" ") for line in drawn.get().splitlines()), flush=True)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show progress on stderr, and yield the function that takes the steps done and their total."""
    if not sys.stderr.isatty():
        yield _progress_lines(label)
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True))
    task = bar.add_task(label, total=None)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        # Started by the first step, so that no empty bar stands above an error in the arguments.
        bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def _progress_lines(label: str) -> Callable[[int, int], None]:
    """For a pipe or a log, where a bar would be drawn only at the end. Quick work prints nothing."""
    first: tuple[float, int] | None = None
    shown = monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal first, shown
        now = monotonic()
        # A resumed run begins with steps that took no time.
        began, before = first = first or (now, done)
        if now - shown < _SECONDS_BETWEEN_LINES:
            return
        shown, left = now, ""
        if before < done < total:
            left = f", about {math.ceil((now - began) / (done - before) * (total - done) / 60)} min left"
        warn(f"{label}: {done:,} of {total:,}{left}")

    return advance
