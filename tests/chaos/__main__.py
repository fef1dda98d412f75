"""`make chaos`: kill replicas and Redis under load, then check that nothing was lost or doubled."""

import argparse
import itertools
import secrets
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from tests.chaos.sharded import run_sharded_trial
from tests.chaos.trial import MIX, run_trial

LOGS = "redis", "sqlite", "cluster"
# In a longer trial, a rebuild of its whole history would seldom fit between two kills.
KILLS_A_TRIAL = 20

parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
parser.add_argument("--log", choices=[*LOGS, "all"], default="all")
parser.add_argument("--program", choices=["redis-server", "valkey-server"], default="redis-server")
parser.add_argument("--workers", type=int, help="by default none and two, in turns")
parser.add_argument("--kills", type=int, default=1000, help=f"in all, {KILLS_A_TRIAL} to a trial")
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
arguments = parser.parse_args()

logs = LOGS if arguments.log == "all" else [arguments.log]
workers = (0, 2) if arguments.workers is None else [arguments.workers]
setups, totals = itertools.cycle(itertools.product(workers, logs)), Counter()
for seed, done in enumerate(range(0, arguments.kills, KILLS_A_TRIAL), arguments.seed):
    (count, log), directory = next(setups), Path(tempfile.mkdtemp(prefix="oplt-chaos-"))
    print(f"--log {log} --workers {count} --seed {seed}, in {directory}", flush=True)
    plan = min(KILLS_A_TRIAL, arguments.kills - done), seed, arguments.program
    if log == "cluster":
        report = run_sharded_trial(directory, *plan, workers=count)
    else:
        report = run_trial(directory, log, *plan, workers=count)
    print("  " + ", ".join(f"{report[name]:,} {name}" for name in MIX), flush=True)
    totals.update(report)
    shutil.rmtree(directory)
for name, value in sorted(totals.items()):
    print(f"  {name:<52}{value:>9,}")
print("  Every replica equalled, bit for bit, a model that learned the log undisturbed.")
