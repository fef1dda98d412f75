"""`make chaos`: kill replicas and Redis under load, then check that nothing was lost or doubled."""

import argparse
import secrets
import shutil
import tempfile
from pathlib import Path

from tests.chaos.trial import run_trial

parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
parser.add_argument("--log", choices=["redis", "sqlite", "both"], default="both")
parser.add_argument("--kills", type=int, default=100)
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
arguments = parser.parse_args()

for log in ["redis", "sqlite"] if arguments.log == "both" else [arguments.log]:
    directory = Path(tempfile.mkdtemp(prefix="oplt-chaos-"))
    print(f"{log}, seed {arguments.seed}. After a failure, look in {directory}.", flush=True)
    for name, value in run_trial(directory, log, arguments.kills, arguments.seed).items():
        print(f"  {name:<52}{value:>9,}")
    print("  Every replica equals, bit for bit, a model that learned the log undisturbed.")
    shutil.rmtree(directory)
