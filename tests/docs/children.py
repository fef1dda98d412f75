"""What runs in a page's Python processes: the `oplt` command, and the page's own Python."""

import ast
import contextlib
import doctest
import io
import os
import re
import sys
import tokenize
import traceback

from tests.docs import shown

_VALUE = re.compile(r"""# ([\[({"'].*|-?[\d.]+|True|False|None|\w+\(.*\.\.\..*\))$""")


def command(place, arguments, streams):
    from oplt_command import main

    _enter(*place)
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
    sys.stdin = os.fdopen(0, closefd=False)
    main(arguments)


def interpreter(place, pipe):
    """Answers each block with what it printed and its traceback, if any."""
    _enter(*place)
    names = {"__name__": "__main__"}
    while True:
        run, code = pipe.recv()
        failure = None
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                run(code, names)
            except Exception:
                failure = traceback.format_exc()
        pipe.send((output.getvalue(), failure))


def python(code, names):
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    comments = {token.start[0]: token.string for token in tokens if token.type == tokenize.COMMENT}
    for statement in ast.parse(code).body:
        value = _VALUE.match(comments.get(statement.end_lineno, ""))
        if value and isinstance(statement, ast.Expr):
            real = eval(compile(ast.Expression(statement.value), "<block>", "eval"), names)
            shown.check(value[1], repr(real), whole=True)
        else:
            exec(compile(ast.Module([statement], []), "<block>", "exec"), names)


def pycon(code, names):
    test = doctest.DocTestParser().get_doctest(code, names, "block", None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    result = runner.run(test, out=report.append, clear_globs=False)
    assert result.attempted, "A pycon block needs a >>> prompt."
    assert not result.failed, "".join(report)
    names.update(test.globs)


def _enter(folder, environment, ports):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)

    def confine(event, arguments):
        if event in ("socket.bind", "socket.connect", "socket.sendto"):
            address = arguments[1][:2]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
            address = arguments[:2]
        else:
            return
        if address not in [("127.0.0.1", port) for port in ports]:
            # No OSError, which a client would retry.
            raise RuntimeError(f"{address} is not one of this page's servers")

    sys.addaudithook(confine)
