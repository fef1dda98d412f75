"""`python -m tests.stored.service.make N` keeps what this release stores, as the folder vN.

Make a new one whenever a stored format's version rises. Never change one that was released.
"""

import argparse
import json
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.service.processes import RedisServer
from tests.service.sites import Site
from tests.stored.service import keys
from tests.stored.service.life import live


def make(target):
    if target.exists():
        sys.exit(f"{target.name} exists, and stands for what users have stored. Give a new number.")
    with tempfile.TemporaryDirectory() as scratch, RedisServer(Path(scratch, "server")) as redis:
        made = Path(scratch, "made")
        for log, server in (("sqlite", None), ("redis", redis)):
            (folder := made / log).mkdir(parents=True)
            with Site(Path(scratch, log), server) as site:
                models, prediction_id = live(site)
            _write(folder / "expected.json", {"prediction_id": prediction_id, "models": models})
            with zipfile.ZipFile(folder / "data.zip", "w", zipfile.ZIP_LZMA) as archive:
                for path in sorted(filter(Path.is_file, site.data.rglob("*"))):
                    archive.write(path, path.relative_to(site.data))
            if server:
                _write(folder / "keys.json", keys.dump(site.redis, site.prefix))
        shutil.copytree(made, target)


def _write(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("number", type=int)
    make(Path(__file__).parent / f"v{parser.parse_args().number}")
