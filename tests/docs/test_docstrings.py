"""Each public function explains its parameters, and has an example, which runs as a test."""

import inspect
import re
from importlib import import_module
from pathlib import Path

from tests.docs.public import MODULES
from tests.service.processes import ROOT


def public():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing):
                yield name, thing
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                is_ours = str(getattr(value, "__module__", "")).startswith("oplt")
                if inspect.isroutine(value) and is_ours and not member.startswith("_"):
                    yield f"{name}.{member}", value


def test_no_parameter_or_example_is_missing():
    missing = []
    for name, function in (functions := list(public())):
        text = inspect.getdoc(function) or ""
        listed = ", ".join(re.findall(r"^ +\**([\w, ]+):", text, re.MULTILINE)).split(", ")
        unexplained = inspect.signature(function).parameters.keys() - {"self", *listed}
        missing += [(name, lack) for lack in (*unexplained, *["example"][">>>" in text :])]
    assert len(functions) > 100
    assert missing == []


def test_no_private_module_offers_names():
    sources = ROOT.glob("*/oplt*/**/*.py")
    offering = {path.resolve() for path in sources if "\n__all__ = " in path.read_text("utf-8")}
    assert offering == {Path(import_module(name).__file__).resolve() for name in MODULES}
