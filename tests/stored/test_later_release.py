"""What is stored opens, and is upgraded, under a later release with other defaults."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from oplt import Recipe
from tests.stored.later_release import KEPT

ROOT = Path(__file__).parents[2]
SHOW = """
from tests.stored.later_release import install
install()
import json, oplt
print(json.dumps(oplt.Recipe().to_dict()))
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, text=True, capture_output=True)


def test_the_later_release_adds_a_setting_and_changes_every_value():
    now, later = Recipe().to_dict(), json.loads(python("-c", SHOW).stdout)
    assert later.pop("version") > now.pop("version")
    assert later["settings"].keys() - now["settings"].keys() == {"added"}
    same = {n for part in now for n, value in now[part].items() if later[part][n] == value}
    assert same == set(KEPT)


@pytest.mark.slow
def test_stored_models_open_under_it_and_answer_as_they_did():
    done = python("-m", "tests.stored.later_release", "tests/stored/model")
    assert done.returncode == 0, done.stdout[-3000:]


@pytest.mark.slow
def test_stored_services_replay_under_it_and_are_rebuilt_to_its_recipe():
    tests = "tests/stored/service", "tests/service/replica/test_recipes.py"
    # A snapshot that it writes has its added setting, and so other bytes.
    done = python("-m", "tests.stored.later_release", *tests, "-k", "not still_written")
    assert done.returncode == 0, done.stdout[-3000:]
