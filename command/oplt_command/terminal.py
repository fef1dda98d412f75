"""What a command shows. Results go to standard output; remarks and progress to standard error."""

import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import orjson

_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(remark: str) -> None:
    print(_printable(remark, sys.stderr.encoding), file=sys.stderr)


def show(line: str = "") -> None:
    print(_printable(line, sys.stdout.encoding))


def show_table(rows: Sequence[Sequence[str]], *, left: int | Collection[int] = 1) -> None:
    """Columns of text. The first `left`, or those listed, are aligned left and the others right."""
    left = range(left) if isinstance(left, int) else left
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            cell.ljust(width) if index in left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        show("  ".join(cells).rstrip())


def show_json(value: object) -> None:
    """One line of JSON, in UTF-8 whatever the locale."""
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))


def count_of(number: int, noun: str) -> str:
    """A count with its noun.

    >>> count_of(1, "label"), count_of(12404, "example")
    ('1 label', '12,404 examples')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, most: int) -> str:
    """A text for a table's cell.

    >>> one_line("Rye\\n  sourdough", 10)
    'Rye sou...'
    """
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."


@contextmanager
def progress(title: str, *, shown: bool = True) -> Iterator[Callable[[float | None, str], None]]:
    """A bar, if standard error is a terminal. Move it with the share done and a few words."""
    if not (shown and sys.stderr.isatty()):
        yield lambda share, words: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[words]}", markup=False),
        bars.TimeRemainingColumn(),
    )
    console = Console(file=sys.stderr)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(_printable(title, sys.stderr.encoding), total=None, words="")

        def move(share: float | None, words: str) -> None:
            bar.update(task, total=None if share is None else 1, completed=share, words=words)

        yield move


@contextmanager
def progress_once_begun(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar that appears when it is first moved, with how many are done and their total."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress(title)))
        yield lambda done, total: bar()(done / total, f"{done} of {total}")


def _printable(text: str, encoding: str | None) -> str:
    """Users' labels and file names must not drive the terminal, nor fail in an ASCII locale."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
    return text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")
