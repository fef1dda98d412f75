"""`make chaos`: kill replicas and Redis under load, then check that nothing was lost or doubled."""

import argparse
import secrets
import shutil
import tempfile
from pathlib import Path

from tests.chaos.sharded import run_sharded_trial
from tests.chaos.trial import run_trial

parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
parser.add_argument("--log", choices=["redis", "sqlite", "cluster", "all"], default="all")
parser.add_argument("--program", choices=["redis-server", "valkey-server"], default="redis-server")
parser.add_argument("--workers", type=int, default=0)
parser.add_argument("--kills", type=int, default=100)
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
arguments = parser.parse_args()

for log in ["redis", "sqlite", "cluster"] if arguments.log == "all" else [arguments.log]:
    directory = Path(tempfile.mkdtemp(prefix="oplt-chaos-"))
    print(f"{log}, seed {arguments.seed}. After a failure, look in {directory}.", flush=True)
    plan = arguments.kills, arguments.seed, arguments.program
    if log == "cluster":
        report = run_sharded_trial(directory, *plan)
    else:
        report = run_trial(directory, log, *plan, workers=arguments.workers)
    for name, value in report.items():
        print(f"  {name:<52}{value:>9,}")
    print("  Every replica equals, bit for bit, a model that learned the log undisturbed.")
    shutil.rmtree(directory)
