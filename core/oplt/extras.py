"""What to tell a user who lacks one of the optional dependencies."""

import shlex
import sys


def install_advice(extra: str) -> str:
    """It names the repository's folder, because the name `oplt` on PyPI is not this project's."""
    command = f'{shlex.quote(sys.executable)} -m pip install ".[{extra}]"'
    return f"needs the extra `{extra}`; in the top folder of oplt's repository, run: {command}"
