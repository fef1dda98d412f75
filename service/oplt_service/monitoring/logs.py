"""The process's log: one line a record, whatever its values hold.

In JSON, each line has `time`, `level`, `logger` and `message`, and where they apply, `model` and
`exception`. Every replica logs a model's creation, emptying, import and deletion, the start and end
of a rebuild, a drift alarm and a stop. The replica that does the work logs a label edit, a
vocabulary or a snapshot. Keys and examples' texts are never logged. Labels and paths are escaped,
so that none can start a line or send a command to a terminal.
"""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def set_up(style: str, level: str) -> None:
    """`style` is "json", "text", or "auto" for text on a terminal and JSON elsewhere."""
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(TextLines() if as_text else JsonLines())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("oplt").setLevel(level.upper())


class ModelLogger(logging.LoggerAdapter[logging.Logger]):
    """Starts each message with the model's name, and adds that as the field `model`."""

    def __init__(self, logger: str, model: str) -> None:
        super().__init__(logging.getLogger(logger))
        self._model = model

    def process(self, msg: str, kwargs: Any) -> tuple[str, Any]:
        extra = {"model": self._model} | kwargs.get("extra", {})
        return f"Model {self._model}: {msg}", kwargs | {"extra": extra}


class JsonLines(logging.Formatter):
    """For a program. All but ASCII is escaped, so no reader can take a value for a line's end."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line | _details(record), default=str)


class TextLines(logging.Formatter):
    """For a person at a terminal. Only a traceback takes further lines, which are indented."""

    def format(self, record: logging.LogRecord) -> str:
        details = (f"{name}={value!r}" for name, value in _details(record).items())
        lines = [" ".join([_time(record), record.levelname, record.getMessage(), *details])]
        if record.exc_info:
            lines += self.formatException(record.exc_info).split("\n")
        return "\n    ".join(map(_printable, lines))


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _details(record: logging.LogRecord) -> dict[str, Any]:
    """What the caller passed as `extra`."""
    return {name: value for name, value in vars(record).items() if name not in _BUILT_IN}


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
