"""`make check-upgrade`: fill a service of an earlier release, and replace it with this one."""

import argparse
import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.service.processes import ROOT
from tests.upgrade.trial import move_to_redis, upgrade_on_redis, upgrade_on_sqlite, upgrade_together

RELEASE_0_1_0 = "acef98d5cbbf9bdd819dcb67697ed69537ac6a0a"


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
parser.add_argument("--commit", default=RELEASE_0_1_0, help="the release to start from")
parser.add_argument("--program", type=Path, help="its `oplt`, if it is installed already")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory(prefix="oplt-upgrade-") as name:
    program = arguments.program or install(arguments.commit, Path(name))
    trials = {"sqlite": upgrade_on_sqlite, "redis": upgrade_on_redis, "moved": move_to_redis}
    trials["together"] = upgrade_together
    for log, upgrade in trials.items():
        print(log, flush=True)
        for what, count in upgrade(Path(name, log), program).items():
            print(f"  {what:<52}{count:>9,}")
