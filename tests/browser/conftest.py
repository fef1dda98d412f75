"""Headless Chromium against a real server. Each test has a tab and a model of its own."""

import os
import secrets
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from oplt import warm_up
from oplt_service.demo import examples
from tests.service.inprocess import serving
from tests.service.processes import NEVER_IDLE

# The browser may reach this machine only. Playwright turns the sandbox off by itself.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
expect.set_options(timeout=30_000)


def find_program(what, *names):
    if program := next(filter(None, map(shutil.which, names)), None):
        return program
    refuse = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return refuse(f"{what} is missing, so the console is not tested in it; run `make browser`")


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    """As `oplt serve` does. A kernel that compiles during a call outlasts the page's patience."""
    warm_up()


@pytest.fixture(scope="session")
def browser():
    # The same names as in scripts/install-browser.
    names = os.environ.get("CHROMIUM") or "chromium", "chromium-browser", "google-chrome"
    program = find_program("Chromium", *names)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def page(browser):
    """A tab whose test fails if a script throws, breaks the policy, or calls another host."""
    faults = []

    def on_message(message):
        # A refused call is logged too, but is for the page to report.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    with browser.new_context(reduced_motion="reduce") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", on_message)
        page.on("request", on_request)
        yield page
    assert not faults


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console"), max_models=1000, **NEVER_IDLE) as running:
        yield running


@pytest.fixture
def blank(server, request):
    """A new model: `open` shows one of its pages, and the others call its API."""
    name = f"m{secrets.token_hex(4)}"
    path = f"/v1/models/{name}"
    server.http.put(path, json={"sample_every": 1}).raise_for_status()

    def post(route, body):
        return server.http.post(path + route, json=body).raise_for_status().json()

    def teach(batch):
        reply = server.http.post(f"{path}/feedback?wait=true&timeout=100", json=batch)
        assert reply.status_code == 200, "It was refused, or is not learned yet."

    def give_names(names):
        body = {"labels": [{"label": label, "name": name} for label, name in names.items()]}
        server.http.post(f"{path}/vocabulary", json=body | {"teach": False}).raise_for_status()

    def address(where):
        return f"{server.url}/#/{name}/{where}"

    return SimpleNamespace(
        name=name,
        address=address,
        open=lambda where: request.getfixturevalue("page").goto(address(where)),
        configure=lambda **settings: server.http.patch(path, json=settings).raise_for_status(),
        get=lambda route="": server.http.get(path + route).raise_for_status().json(),
        post=post,
        give_names=give_names,
        teach=teach,
    )


@pytest.fixture
def desk(blank):
    """The same, having learned the demo's tickets."""
    blank.teach([example.to_dict() for example in examples()])
    return blank
