import os
import pty
import subprocess
import sys
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest

from oplt import Settings

OPLT = str(Path(sys.executable).with_name("oplt"))


def test_help_loads_neither_numba_nor_fastapi():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([OPLT, "--help"], env=environment, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "fastapi", "httpx", "river", "numpy"}
    assert all(name in done.stdout for name in ("serve", "train", "send", "export", "import"))


def test_the_shell_completes_a_flag_for_every_setting():
    request = {"_OPLT_COMPLETE": "complete_bash", "COMP_WORDS": "oplt train --", "COMP_CWORD": "2"}
    done = subprocess.run([OPLT], env=os.environ | request, capture_output=True, text=True)
    flags = {"--" + setting.name.replace("_", "-") for setting in fields(Settings)}
    assert flags <= set(done.stdout.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train kitchen.txt absent.txt -o m.oplt", "absent.txt: No such file"),
        ("train . -o m.oplt", ".: is a folder in which no document has"),
        ("train kitchen.txt -o nowhere/m.oplt", "nowhere: no such folder"),
        ("train kitchen.txt -o .", "is a folder"),
        ("train kitchen.txt -o kitchen.txt", "is also an input"),
        ("train kitchen.txt -o m.oplt --arity 1", "--arity: must be an integer from 2"),
        ("train kitchen.txt -o m.oplt --growth tall", "--growth: must be one of"),
        ("train kitchen.txt -o m.oplt --max-memory lots", "--max-memory: must be"),
        ("train kitchen.txt -o m.oplt --resume", "m.oplt: No such file"),
        ("train kitchen.txt -o m.oplt --teach", "needs --vocabulary"),
        ("train - -o m.oplt --epochs 2", "--epochs: needs files that can be read again"),
        ("train - -o m.oplt", "holds no examples"),
        ("evaluate kitchen.txt kitchen.txt", "kitchen.txt: "),
        ("convert kitchen.txt --format yaml", "--format: must be one of"),
        ("replay kitchen.txt --plot curve.doc", "--plot: must end in .png"),
        ("status --url 127.0.0.1", "--url: must be an address"),
        ("send kitchen.txt --patience nan", "--patience: must be"),
        ("send kitchen.txt --url 127.0.0.1", "--url: must be an address"),
    ],
)
def test_a_mistake_gives_one_line_and_writes_nothing(oplt, arguments, message):
    outcome = oplt(arguments, code=1)
    assert outcome.err.startswith("error: ")
    assert message in outcome.err
    assert outcome.err.count("\n") == 1
    assert os.listdir() == ["kitchen.txt"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("train absent.txt -o m.oplt", {"code": "os_error"}),
        ("train kitchen.txt -o m.oplt --arity 1", {"code": "invalid_input", "field": "--arity"}),
        ("replay bad.txt", {"code": "invalid_file", "file": "bad.txt", "line": 2}),
        ("inspect kitchen.txt", {"code": "invalid_model_file"}),
    ],
)
def test_with_json_an_error_is_an_object_with_a_code(oplt, arguments, expected):
    Path("bad.txt").write_text("__label__a fine\n__label__ bad\n")
    assert oplt(arguments, code=1).out == ""
    outcome = oplt(f"{arguments} --json", code=1)
    detail = outcome.err.removeprefix("error: ").rstrip()
    assert outcome.json == {"error": expected | {"detail": detail}}


def test_a_terminal_sees_progress_and_gets_its_cursor_back_after_an_error(oplt):
    Path("bad.txt").write_text("__label__a fine\n" * 2000 + "__label__ \n")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(
        [OPLT, "convert", "bad.txt"], stdout=subprocess.DEVNULL, stderr=theirs, env=environment
    )
    os.close(theirs)
    screen = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(4096):
            screen += chunk
    assert process.wait() == 1
    assert b"Converting bad.txt" in screen
    assert b"error: bad.txt, line 2001" in screen.rpartition(b"\x1b[?25h")[2]


def test_output_is_utf_8_in_any_locale_and_a_closed_pipe_is_no_error_message(oplt):
    Path("many.txt").write_text("__label__süß Crème\n" * 20_000, encoding="utf-8")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with subprocess.Popen(
        [OPLT, "convert", "many.txt"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | ascii_locale,
    ) as process:
        assert process.stdout.readline().decode() == '{"text":"Crème","labels":["süß"]}\n'
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("command", ["", "serve", "train", "send"])
def test_help_shows_no_value_after_a_switch(oplt, command):
    shown = oplt(f"{command} --help").out
    assert "help" in shown
    assert "bool" not in shown
