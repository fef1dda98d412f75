"""`make check-upgrade`: fill a service of each earlier release, and replace it with this one."""

import argparse
import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.service.processes import ROOT
from tests.upgrade.trial import move_to_redis, upgrade_on_redis, upgrade_on_sqlite, upgrade_together

RELEASES = {
    "0.1.0": "acef98d5cbbf9bdd819dcb67697ed69537ac6a0a",
    "0.2.0": "82aa90bfad8541da3b0f88e2721e3f2d7a0755cb",
}
TRIALS = {
    "sqlite": upgrade_on_sqlite,
    "redis": upgrade_on_redis,
    "moved": move_to_redis,
    "together": upgrade_together,
}


def install(commit, folder):
    """Returns the release's own `oplt`, with the dependencies that it was released with."""
    source, venv = folder / "source", folder / "venv"
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(source, filter="data")
    uv, pinned = [sys.executable, "-m", "uv", "--quiet"], source / "constraints.txt"
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, "-c", pinned, source], check=True)
    return venv / "bin/oplt"


parser = argparse.ArgumentParser(prog="make check-upgrade ARGS=", description=__doc__)
parser.add_argument("--release", choices=RELEASES, help="start only from this one")
parser.add_argument("--program", type=Path, help="that release's `oplt`, if it is installed")
parser.add_argument("--trial", choices=TRIALS, help="upgrade only in this way")
arguments = parser.parse_args()
if arguments.program and not arguments.release:
    parser.error("--program needs --release")

for release in [arguments.release] if arguments.release else RELEASES:
    with tempfile.TemporaryDirectory(prefix="oplt-upgrade-") as name:
        program = arguments.program or install(RELEASES[release], Path(name))
        for trial in [arguments.trial] if arguments.trial else TRIALS:
            print(f"from {release}: {trial}", flush=True)
            for what, count in TRIALS[trial](Path(name, trial), program).items():
                print(f"  {what:<52}{count:>9,}")
