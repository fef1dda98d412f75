"""The command: its subcommands, arguments, flags and variables, and the keys of its JSON.

Keys are taken from real runs. `status`, `rebuild` and `import` print the service's own replies,
which http.txt holds.
"""

import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
import typer

from oplt import Settings
from oplt.formats import FORMATS
from oplt.planning import PLANNERS
from oplt_command import app, main
from tests.service.inprocess import serving

FILES = {
    "e.jsonl": "".join(
        json.dumps({"id": n, "text": f"word{n % 3}", "labels": [f"l{n % 3}"]}) + "\n"
        for n in range(30)
    ),
    "names.tsv": "".join(f"<l{n}>\tName {n}\n" for n in range(3)),
    "taxonomy.csv": "label,parent\nl0,top\nl1,top\nl2,\n",
}
RUNS = (
    "train e.jsonl -o m.oplt --vocabulary names.tsv --json",
    "evaluate m.oplt e.jsonl --select f1 --json",
    "predict m.oplt e.jsonl",
    "replay e.jsonl --json",
    "compare e.jsonl --taxonomy taxonomy.csv --only taxonomy --json",
    "inspect m.oplt --json",
    "convert e.jsonl",
    "send e.jsonl --json",
    "vocabulary names.tsv --json",
)


def promises():
    root = typer.main.get_command(app)
    yield from _inputs("oplt", root)
    for name, command in root.commands.items():
        yield from _inputs(f"oplt {name}", command)
    yield from _words()
    yield from _outputs()


def _inputs(name, command):
    yield name
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        if one in arguments:
            spellings = [f"argument {arguments.index(one) + 1}"]
        else:
            spellings = [*one.opts, *one.secondary_opts]
        yield from (f"{name} takes {spelling}" for spelling in spellings)
        offer = f"{name} takes {spellings[0]}"
        if one.required:
            yield f"{name}, but requires {spellings[0]}"
        if one.envvar:
            yield f"{offer} from {one.envvar}"
        if one.multiple or one.nargs == -1:
            yield f"{offer} many times"
        if getattr(one, "is_flag", False):
            yield f"{offer} as a switch"
        elif one not in arguments:
            yield f"{offer} with {one.nargs} value(s)"
        if one.default not in (None, False):
            yield f"{offer} as {one.default} by default"
        for bound, word in (("min", "least"), ("max", "most")):
            if (value := getattr(one, bound, None)) is not None:
                yield f"{offer}, but at {word} {value}"


def _words():
    """What a flag's value may be, where the library and not the parser checks it."""
    yield from (f"--format may be {name}" for name in FORMATS)
    for setting in fields(Settings):
        flag = "--" + setting.name.replace("_", "-")
        yield from (f"{flag} may be {choice}" for choice in setting.metadata["choices"])
    for tree in PLANNERS:
        yield f"--tree may be {tree}"
        for option in fields(import_module(f"oplt.planning.{tree}").PLANNER):
            offer, rules = f"--tree {tree} takes the option {option.name}", option.metadata
            yield offer
            if rules.get("choices"):
                yield from (f"{offer} as {choice}" for choice in rules["choices"])
            elif rules:
                yield f"{offer}, but at least {rules['low']}"
                yield f"{offer}, but at most {rules['high']}"


def _outputs():
    with TemporaryDirectory() as folder, chdir(folder), serving(Path(folder)) as service:
        for name, content in FILES.items():
            Path(name).write_text(content)
        with patch.dict(
            "os.environ", OPLT_URL=service.url, OPLT_MODEL="default", XDG_STATE_HOME=folder
        ):
            printed = {run.split()[0]: _run(run) for run in RUNS}
    for name, lines in printed.items():
        yield from (f"oplt {name} prints {key}" for key in _keys(lines))


def _run(arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit:
        main(arguments.split())
    assert exit.value.code == 0, err.getvalue()
    return [json.loads(line) for line in out.buffer.getvalue().splitlines()]


def _keys(value, above=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, above)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield above + key
            if key == "recipe":  # The names of its tuned constants are not promised.
                item = {name: item[name] for name in ("version", "settings")}
            yield from _keys(item, f"{above}{key}.")
