"""The two ways to install: a wheel by uv with pinned versions, and git by pip with the newest."""

import subprocess
import sys
import zipfile

from tests.service.processes import ROOT

PACKAGES = [ROOT / "core/oplt", ROOT / "service/oplt_service", ROOT / "command/oplt_command"]


def install_wheel(python, venv):
    """uv builds the wheel from the sdist, so this proves both."""
    _module("uv", "build", "--quiet", "--out-dir", venv.parent / "dist", ROOT)
    (wheel,) = venv.parent.glob("dist/*.whl")
    _check_contents(wheel)
    _module("uv", "venv", "--quiet", "--python", python, venv)
    # Copies, as the trial changes the files' modes, which links would share with uv's cache.
    flags = "--quiet", "--link-mode", "copy", "--constraints", ROOT / "constraints.txt"
    _module("uv", "pip", "install", "--python", venv, *flags, wheel)


def install_from_git(python, venv):
    _module("uv", "venv", "--quiet", "--python", python, venv)
    _module("pip", "--python", venv, "install", "--quiet", f"git+{ROOT.as_uri()}")


def _check_contents(wheel):
    wanted = {
        path.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    metadata = {name for name in names if ".dist-info/" in name}
    assert names - metadata == wanted, (
        f"Missing from the wheel, or stray: {names - metadata ^ wanted}"
    )
    assert any(name.endswith("/LICENSE") for name in metadata)


def _module(*words):
    subprocess.run([sys.executable, "-m", *words], check=True)
