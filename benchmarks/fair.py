"""oplt from raw text, shuffled, beside batch peers at their best.

The peers' results are kept, so that later runs train only oplt. Progress goes to standard error.

Each peer has its best of word tf-idf and word-and-character n-grams, and of three values of C,
chosen on held-out training data. On TIB-SID the choice is made on a sample of 8,000, and fields are
kept apart. Omikuji has three trees. fastText has the better of its tutorial's settings and 45
seconds of autotune. Training time leaves out the search for settings, and the making of a peer's
tf-idf features.
"""

import argparse
import hashlib
import json
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import batch_peers, data, plot, systems, tuning
from benchmarks.measuring import heading, row
from benchmarks.tuning import FIGURES, Run

# Each system's name, and its arguments to OPLT.
SYSTEMS: dict[str, dict[str, Any]] = {"accurate": {}, "fast": {"preset": "fast"}}
CACHE = Path.home() / ".cache" / "oplt-benchmarks"
_COMPARED = ("p@1", "p@5")


def peer_results(folder: Path, name: str, fit: str = "missing") -> dict[str, Run | None]:
    """Each peer's result. `fit` says which to make now: "missing", "all" or "none"."""
    train, test = data.examples(folder, name)
    files = b"".join((folder / file).read_bytes() for file in data.FILES[name][:2] if file)
    kept = CACHE / f"{name}-{hashlib.sha256(files).hexdigest()[:12]}"
    tuner, results = tuning.Tuner(train, test), {}
    for title, peer in batch_peers.peers(data.as_split(train, [])).items():
        path = kept / f"{title.replace(' ', '-')}.json"
        if fit == "all" or (fit == "missing" and not path.exists()):
            result = tuner.result(peer) | {"version": version(peer.package)}
            kept.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(json.dumps(result, indent=1))
            path.with_suffix(".part").replace(path)
            print(f"{name}, {title}: {tuning.summary(result)}", file=sys.stderr, flush=True)
        results[title] = json.loads(path.read_text()) if path.exists() else None
    return results


def oplt_results(folder: Path, name: str) -> dict[str, Run]:
    train, test = data.examples(folder, name)
    split = data.as_split(data.shuffled(train), test)
    return {title: tuning.run(systems.oplt, split, options) for title, options in SYSTEMS.items()}


def _more_results(folder: Path, name: str) -> dict[str, Run]:
    """What no peer is set against: the help of a vocabulary, and the price of a ceiling."""
    if name != "TIB-SID":
        return {}
    train, test = data.examples(folder, name)
    more = {
        "accurate, with its vocabulary": {"vocabulary": folder / "tib-sid/vocabulary.tsv"},
        "accurate, within 250 MB": {"max_memory": "250MB"},
    }
    split = data.as_split(data.shuffled(train), test)
    return {title: tuning.run(systems.oplt, split, settings) for title, settings in more.items()}


def print_margins(ours: dict[str, dict[str, Run]], peers: dict[str, dict[str, Any]]) -> None:
    """Both are by set, then by system. Each figure is set against the best peer at that figure."""
    titles = list(next(iter(ours.values())))
    heading("Margins over the best peer, P@1 / P@5", "Set", "Best peer", "Its figures", *titles)
    margins: dict[str, list[list[float]]] = {title: [] for title in titles}
    for name, results in ours.items():
        ended = {title: r["figures"] for title, r in peers[name].items() if r and "figures" in r}
        if not ended or any("failed" in result for result in results.values()):
            row(name, "not compared", "", *[""] * len(titles))
            continue
        winners = {key: max(ended, key=lambda title: ended[title][key]) for key in _COMPARED}
        best = {key: ended[title][key] for key, title in winners.items()}
        for title in titles:
            margins[title].append([results[title]["figures"][key] - best[key] for key in best])
        row(
            name if len(ended) == len(peers[name]) else f"{name} (peers missing)",
            " / ".join(dict.fromkeys(winners.values())),
            " / ".join(f"{value:.1f}" for value in best.values()),
            *(_signed(margins[title][-1]) for title in titles),
        )
    means = ([*map(mean, zip(*margins[title], strict=True))] for title in titles)
    row(f"Mean of {len(margins[titles[0]])}", "", "", *map(_signed, means))


def print_summary(measured: dict[str, dict[str, Any]]) -> None:
    """The table of docs/benchmarks.md. A dash is a system that failed or was not run."""
    heading("From raw text, P@1 / P@5", "System", *measured)
    for title in dict.fromkeys(title for results in measured.values() for title in results):
        found = [(results.get(title) or {}).get("figures") for results in measured.values()]
        row(title, *(f"{one['p@1']:.1f} / {one['p@5']:.1f}" if one else "–" for one in found))


def _signed(margins: list[float]) -> str:
    return " / ".join(f"{margin:+.1f}" for margin in margins)


def _cells(result: Run | None) -> list[str]:
    if result is None or "failed" in result:
        return [result["failed"] if result else "not run", *[""] * (len(FIGURES) + 1)]
    scores = (f"{result['figures'][name]:.1f}" for name in FIGURES)
    return [*scores, f"{result['train_seconds']:.1f}", tuning.settings(result)]


def main(folder: Path, names: Sequence[str] = data.TEXT_SETS, fit: str = "missing") -> None:
    heading("From raw text", "Set", "System", *FIGURES.values(), "Training, s", "Chosen")
    ours, peers, measured = {}, {}, {}
    for name in names:
        ours[name], peers[name] = oplt_results(folder, name), peer_results(folder, name, fit)
        measured[name] = ours[name] | _more_results(folder, name) | peers[name]
        for index, (title, result) in enumerate(measured[name].items()):
            row("" if index else name, title, *_cells(result))
    print_margins(ours, peers)
    print_summary(measured)
    plot.draw(plot.record(measured))


def _command() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fair", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; see docs/benchmarks.md")
    parser.add_argument("--sets", nargs="+", choices=data.TEXT_SETS, default=data.TEXT_SETS)
    parser.add_argument(
        "--fit",
        choices=("missing", "all", "none"),
        default="missing",
        help=f"the peers to fit now; by default those missing from {CACHE}",
    )
    parser.add_argument("--peers-only", action="store_true", help="run no oplt and print no table")
    arguments = parser.parse_args()
    if arguments.peers_only:
        for name in arguments.sets:
            peer_results(arguments.data, name, arguments.fit)
    else:
        main(arguments.data, arguments.sets, arguments.fit)


if __name__ == "__main__":
    _command()
