"""Flags that commands share. Those of settings and of reading are derived from the library."""

import dataclasses
import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from oplt import InputError, Settings
from oplt.formats import FORMATS, Options
from oplt_command.rankers import Served

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
ModelOrFile = Annotated[
    Path | None, typer.Argument(metavar="MODEL", help="A model file. Leave it out with --url.")
]
Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE", help="One or more files of examples; - is standard input."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for a script to read.")]
AcceptLoss = Annotated[
    bool,
    typer.Option("--accept-loss", help="Lower --max-memory even if that drops what was learned."),
]
Language = Annotated[
    str | None, typer.Option(help="The language of the labels' names, such as de.")
]


def _service_flag(variable: str, help: str) -> Any:
    return typer.Option(envvar=variable, help=help, rich_help_panel="The service")


DEFAULT_URL = "http://127.0.0.1:8000"
Url = Annotated[str, _service_flag("OPLT_URL", "Its address.")]
Key = Annotated[str | None, _service_flag("OPLT_KEY", "The key, if it asks for one.")]
_Model = Annotated[str, _service_flag("OPLT_MODEL", "The model's name there.")]
_Wait = Annotated[float, _service_flag("OPLT_PATIENCE", "Seconds to retry if it is unavailable.")]

# Not from OPLT_URL, whose presence must not turn a model file into a file of examples.
_ServedAt = Annotated[
    str | None,
    typer.Option(help="Ask the model served here, not a file.", rich_help_panel="The service"),
]

_Command = Callable[..., None]
_READING = [field for field in dataclasses.fields(Options) if "help" in field.metadata]


def with_reading_flags(command: _Command) -> _Command:
    """Give a command a flag for each reading option. It gets them as `reading: Options`."""
    return _with_flags(command, "reading", [*map(_reading_flag, _READING)], Options)


def with_setting_flags(command: _Command) -> _Command:
    """Give a command a flag for each setting. It gets those given as the dict `settings`."""

    def as_dict(**given: Any) -> dict[str, Any]:
        if given.get("max_memory", "").isdecimal():
            given["max_memory"] = int(given["max_memory"])
        # Whether they suit each other is for the model to say, which may have others already.
        return given

    flags = [_setting_flag(field) for field in dataclasses.fields(Settings)]
    return _with_flags(command, "settings", flags, as_dict)


def with_client(command: _Command) -> _Command:
    """Give a command the flags that reach a service. It gets a `client`, closed afterwards."""

    def connect(
        *, url: Url = DEFAULT_URL, model: _Model = "default", key: Key = None, patience: _Wait = 300
    ) -> object:
        from oplt_service.client import Client

        return Client(url, model=model, key=key, patience=patience)

    return _with_flags(command, "client", [*signature(connect).parameters.values()], connect)


def with_served(command: _Command) -> _Command:
    """Give a command that takes a model file the flags to ask a service instead, as `served`."""

    def place(
        *,
        context: typer.Context,
        url: _ServedAt = None,
        model: _Model = "default",
        key: Key = None,
        patience: _Wait = 300,
    ) -> Served:
        # Their variables may be set for other commands, so only the flags are refused.
        for name in () if url else ("model", "key", "patience"):
            if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE":
                raise InputError(flag_name(name), "is for a served model, and needs --url")
        return Served(url, model, key, patience)

    return _with_flags(command, "served", [*signature(place).parameters.values()], place)


def _with_flags(
    command: _Command, name: str, flags: list[Parameter], combine: Callable[..., object]
) -> _Command:
    """The command with `flags` for its parameter `name`, which `combine` makes of those given."""

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        values = {flag.name: arguments.pop(flag.name) for flag in flags}
        made = combine(**{flag: value for flag, value in values.items() if value is not None})
        with made if isinstance(made, AbstractContextManager) else nullcontext():
            command(**arguments, **{name: made})

    kept = [one for one in signature(command).parameters.values() if one.name != name]
    expanded.__signature__ = Signature([*kept, *flags])  # type: ignore[attr-defined]
    expanded.__annotations__ = {one.name: one.annotation for one in [*kept, *flags]}
    return expanded


def _reading_flag(field: dataclasses.Field[Any]) -> Parameter:
    kind = {tuple: list[str], bool: bool}.get(type(field.default), str)
    help = field.metadata["help"]
    if field.name == "format":
        help += f" One of {', '.join(FORMATS)}."
    return _flag(field, kind, flag_name(field.name), help, "Reading files")


def _setting_flag(field: dataclasses.Field[Any]) -> Parameter:
    kind = next((one for one in (bool, int, float) if one.__name__ in str(field.type)), str)
    name, help = flag_name(field.name), field.metadata["help"]
    if field.metadata["choices"]:
        help += f" One of {', '.join(field.metadata['choices'])}."
    if field.name == "max_memory":
        kind = str
    if kind is bool:
        name += f"/--no-{name[2:]}"
    return _flag(field, kind, name, help, "Settings")


def _flag(field: dataclasses.Field[Any], kind: Any, name: str, help: str, panel: str) -> Parameter:
    # Every flag defaults to None, so that one left out differs from one set to its default.
    if field.default not in (None, ()) and kind is not bool:
        help += f" Default: {field.default}."
    option = typer.Option(name, help=help, show_default=False, rich_help_panel=panel)
    hint: Any = Annotated[kind | None, option]
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=None, annotation=hint)


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")
