"""The reference lists error codes from docstrings, which must keep up with the code."""

import re

from docs.hooks.markup import docstring
from oplt_service.client import ServiceError
from tests.service.processes import ROOT

_RAISED = re.compile(r'(?:\bcode ?= ?|HttpError\(\s*\d+,\s*|"code": )"(\w+)"')
# The base class's, and that of a stored file, which reaches a caller only as a stopped model.
_INTERNAL = {"error", "damaged"}


def test_every_error_code_is_in_the_reference():
    sources = ROOT.glob("*/oplt*/**/*.py")
    raised = {code for path in sources for code in _RAISED.findall(path.read_text())}
    lists = docstring("oplt_service.api.problems"), docstring("oplt_command.errors")
    listed = re.findall(r"`(\w+)`", " ".join([*lists, ServiceError.__doc__]))
    assert {"conflict", "unauthorized", "os_error"} <= raised
    assert sorted(raised - {*listed} - _INTERNAL) == []
