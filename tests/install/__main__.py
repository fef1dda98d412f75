"""`make check-install`: install oplt as users do, outside the checkout, and use it."""

import argparse
import os
import tempfile
import time
from pathlib import Path

from tests.install import sources
from tests.install.trial import find_python, try_out

SOURCES = {"wheel": sources.install_wheel, "git": sources.install_from_git}

parser = argparse.ArgumentParser(prog="python -m tests.install", description=__doc__)
parser.add_argument("--only", choices=SOURCES, help="the work tree's wheel, or the last commit")
parser.add_argument("--python", help="the interpreter to install for")
arguments = parser.parse_args()

os.umask(0o022)  # Another user runs what is installed here.
python = find_python(arguments.python)
for source in [arguments.only] if arguments.only else SOURCES:
    started = time.monotonic()
    # Not under TMPDIR, which may be closed to that user.
    with tempfile.TemporaryDirectory(prefix="oplt-install-", dir="/tmp") as name:
        (folder := Path(name)).chmod(0o755)
        SOURCES[source](python, folder / "venv")
        try_out(folder / "venv", folder)
    print(f"{source}: works with {python}, checked in {time.monotonic() - started:.0f} s")
