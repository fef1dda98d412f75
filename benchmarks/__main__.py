"""Run the benchmarks, and print their tables as Markdown."""

import argparse
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

PARTS = (
    "habits",
    "live",
    "fair",
    "orders",
    "peers",
    "sets",
    "filters",
    "taxonomy",
    "families",
    "memory",
    "planners",
    "text",
    "policies",
    "service",
    "workers",
    "recovery",
    "large",
    "many_models",
    "vocabulary",
    "forests",
    "inputs",
    "documents",
    "machines",
    "queue",
    "labeller",
    "sources",
    "first_start",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; see docs/benchmarks.md")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    for unknown in set(arguments.parts) - set(PARTS):
        parser.error(f"{unknown} is not one of {', '.join(PARTS)}")
    peers = ("napkinxc", "omikuji", "vowpalwabbit", "scikit-learn", "river", "numba")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()},")
    print(", ".join(f"{name} {version(name)}" for name in peers))
    for part in arguments.parts or PARTS:
        import_module(f"benchmarks.{part}").main(arguments.data)


if __name__ == "__main__":
    main()
