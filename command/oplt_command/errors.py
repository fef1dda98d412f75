"""How the command reports an error: in words on standard error, and with `--json` as an object.

The exit code is 1 for an error, 2 for a wrong flag and 130 after Ctrl-C. With `--json`, an error is
also printed as `{"error": {"code": ..., "detail": ...}}`, with `field`, `file`, `line` or the HTTP
`status` where they are known. Beside the service's and the client's codes, there are these:

- `invalid_input`: a flag's value, or some input, cannot be used.
- `invalid_file`: a file or a line cannot be read as its format.
- `invalid_model_file`, `newer_format`: a model file is damaged, or is of a later release.
- `invalid_setup`: the service must not start as it is configured.
- `os_error`: a file is missing, or cannot be read or written.
- `invalid_checkpoint`, `file_changed`: `send` cannot resume, and needs `--restart`.
- `endpoint_failed`: `label` cannot go on with its language model. No record is lost.
- `skipped`: the model skipped examples or labels.
- `not_confirmed`: `delete` cannot ask, as it is not run from a terminal, and needs `--yes`.
- `model_not_empty`: `import` needs `--replace`.
- `rebuild_superseded`: a later rebuild began before this one's end was seen.
"""

from dataclasses import fields
from typing import Any

from oplt import InputError, OpltError, Settings
from oplt.formats import FormatError, Options
from oplt_command.flags import flag_name

_FLAGS = {field.name for field in (*fields(Settings), *fields(Options))}
_FLAGS |= {"url", "model", "key", "patience", "threshold", "select"}
# The service advises in terms of HTTP. This is the same advice for the command, by error code.
_ADVICE = {
    "unauthorized": "give the key with --key or OPLT_KEY",
    "unknown_model": "run `oplt create --model NAME`",
    "incomplete_history": "that is --accept-incomplete",
    "loss_not_accepted": "that is --accept-loss",
    "rebuild_running": "cancel it with `oplt rebuild --cancel`",
}


def describe(error: OpltError | OSError) -> dict[str, Any]:
    """An error's `code`, its `detail` in the command's terms, and its place where it has one.

    >>> describe(InputError("max_labels", "must be 1 or more"))
    {'code': 'invalid_input', 'detail': '--max-labels: must be 1 or more', 'field': '--max-labels'}
    """
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return {"code": "os_error", "detail": f"{place}{error.strerror or error}"}
    if isinstance(error, InputError) and error.field in _FLAGS:
        error = InputError(flag_name(error.field), error.rule, code=error.code)
    detail = str(error)
    if advice := _ADVICE.get(error.code):
        detail += f". From the command, {advice}."
    names = ("file", "line") if isinstance(error, FormatError) else ("field", "status")
    known = {name: value for name in names if (value := getattr(error, name, None))}
    return {"code": error.code, "detail": detail, **known}
