"""After a release that learns by other rules, replicas come to agree by themselves."""

from functools import partial

import pytest

from oplt import Recipe
from oplt.recipe import VERSION
from oplt_service.archive import SNAPSHOT
from oplt_service.errors import UnavailableError
from oplt_service.events import START, Configure, Create, Rebuild, Switch, encode
from oplt_service.replica.state import write_snapshot
from oplt_service.replica.upgrader import Upgrader
from tests.service.processes import until
from tests.service.replica.folding import fold
from tests.service.replica.rebuild.driving import RECORDS, Model, learned
from tests.service.sites import digest_after, example


@pytest.fixture
def held(monkeypatch):
    """No replica logs an upgrade until this is called."""
    monkeypatch.setattr(Upgrader, "due", lambda _: [])
    return monkeypatch.undo


def diverged(site, count=2):
    """Replicas with the same examples but other bits, as different old snapshots leave them."""
    replicas = [site.start() for _ in range(count)]
    replicas[0].teach(range(5))
    for number, replica in enumerate(replicas):
        replica.digest()
        with replica.served.paused():
            state = replica.served.state
            state.model = learned(example((n + number) % 5) for n in range(5))._model
            state.recipe_version = VERSION - 1
    replicas[0].teach([5])
    assert len({replica.digest() for replica in replicas}) == count
    return replicas


def switch_to(replica):
    """An upgrade whose file is stored, and which is not yet logged."""
    replica.digest()
    state, archive = replica.served.state, replica.served.history.archive
    file, checksum = archive.put_file(partial(write_snapshot, state), SNAPSHOT)
    reaches = str(state.cursor.position)
    return Switch(file=file, checksum=checksum, reaches=reaches, recipe_version=VERSION)


def agreed(replicas):
    """The model's info, once all have been upgraded."""

    def digest():
        digests = {replica.digest() for replica in replicas}
        return len(digests) == 1 and not any(one.served.state.needs_upgrade for one in replicas)

    until(digest)
    return replicas[0].info()


@pytest.mark.slow
def test_replicas_agree_while_feedback_comes_and_after_a_crash(site, held):
    replicas = diverged(site, 3)
    held()
    taught = 6
    while any(one.served.state.needs_upgrade for one in replicas):
        replicas[taught % 3].teach([taught])
        taught += 1
    assert agreed(replicas)["examples"] == taught
    replicas.pop().crash()
    assert agreed([*replicas, site.start()])["examples"] == taught


def test_the_first_switch_counts_with_all_events_since_its_file(site, held):
    first, second = replicas = diverged(site)
    late, early = switch_to(first), switch_to(second)
    first.teach(range(6, 9))
    for switch in early, late:
        site.xadd(encode(switch))
    agreed(replicas)
    assert first.digest() == digest_after([1, 2, 3, 4, 0, 5, 6, 7, 8])
    assert {late.file, early.file} <= first.served.state.files.keys()


def test_a_file_from_before_an_erasure_brings_nothing_back(site, held):
    first, _ = replicas = diverged(site)
    model = Model(first.http)
    model.teach(example(50, id="gone"))
    switch = switch_to(first)
    archive = first.served.history.archive
    path = site.data / "models/default/files" / switch.file
    content = path.read_bytes()
    assert model.erase(ids=["gone"])["state"] == "done"
    assert switch.file not in archive.files()
    path.write_bytes(content)  # As a replica that had stalled would.
    site.xadd(encode(switch))
    held()
    assert agreed(replicas)["examples"] == 6


def test_a_lost_file_stops_nothing(site, held):
    first, _ = replicas = diverged(site)
    switch = switch_to(first)
    first.served.history.archive.delete_file(switch.file)
    site.xadd(encode(switch))
    first.teach([6])
    assert first.served.state.needs_upgrade
    held()
    assert agreed(replicas)["examples"] == 7


def test_a_rebuild_goes_on_across_the_switch(site, held):
    first, _ = replicas = diverged(site)
    switch, model = switch_to(first), Model(first.http)
    append = first.replica.writer.append

    def upgrade_first(served, event, *arguments, **options):
        if isinstance(event, Switch):
            site.xadd(encode(switch))
            site.produce([6])
        return append(served, event, *arguments, **options)

    first.replica.writer.append = upgrade_first
    model.rebuild(seed=9)
    info = agreed(replicas)
    assert (info["examples"], info["settings"]["seed"]) == (7, 9)


def test_a_full_log_leaves_no_file_behind(site, held):
    [replica] = diverged(site, 1)
    append, refused = replica.replica.writer.append, []

    def refuse_once(served, event):
        if not refused:
            refused.append(event.file)
            raise UnavailableError("Redis is full.")
        return append(served, event)

    replica.replica.writer.append = refuse_once
    held()
    agreed([replica])
    assert refused[0] not in replica.served.history.archive.files()


def test_a_later_releases_upgrade_stops_the_model(site):
    replica = site.start()
    site.xadd(encode(switch_to(replica).model_copy(update={"recipe_version": VERSION + 1})))
    assert replica.stopped()["kind"] == "newer"


def test_a_model_of_this_release_needs_none(site):
    replica = site.start()
    Model(replica.http, "imported").import_(learned(RECORDS))
    for served in replica.replica.models.values():
        assert served.state.recipe_version == VERSION
    logged = replica.served.history.events.read("default", START.position).entries
    assert [entry.fields[b"type"] for entry in logged] == [b"create"]


@pytest.mark.parametrize(
    ("algorithm", "ignored"),
    [("oplt", {"forest_trees": 3}), ("fastxml", {"preset": "fast", "search_limit": 9})],
)
def test_settings_that_0_2_0_took_without_effect_spoil_no_event(algorithm, ignored):
    settings = Recipe().settings.to_dict() | {"algorithm": algorithm} | ignored
    rebuild = Rebuild(token="a", settings=ignored | {"seed": 4}, old_rules=True)
    events = [
        Create(recipe={"version": 2, "settings": settings}),
        Configure(settings=ignored | {"max_labels": 7}),
        rebuild,
    ]
    state = fold(map(encode, events))
    assert (state.n_skipped, state.model.recipe.settings.max_labels) == (0, 7)
    assert state.running_rebuild.settings["seed"] == 4
    assert state.needs_upgrade
