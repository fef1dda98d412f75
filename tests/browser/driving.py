"""What the tests do to a page, and to the network between it and the service."""

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 640}


class Held:
    """Holds up the next request that fits a pattern, until the test says what becomes of it."""

    def __init__(self, page, pattern):
        self._page, self._routes = page, []
        page.route(pattern, lambda route: self._routes.append(route), times=1)

    def wait(self):
        while not self._routes:
            self._page.wait_for_timeout(10)  # Routes are handled only within Playwright's calls.
        return self._routes[0]

    def release(self):
        self.wait().continue_()

    def deliver(self):
        """The service acts on it, and the page hears nothing yet."""
        assert self.wait().fetch().ok

    def lose_reply(self):
        self.deliver()
        self.wait().abort()


def fail_once(page, pattern):
    """As a proxy does that has no replica to ask."""
    page.route(pattern, lambda route: route.fulfill(status=502, body="<h1>Bad</h1>"), times=1)


def sent(page, part):
    """A list that gains each request from now on whose address holds `part`."""
    requests = []
    page.on("request", lambda request: part in request.url and requests.append(request))
    return requests


def stop_clock(page):
    """The test must have installed the clock before it opened the page."""
    # A running clock could pass the time at which it is to pause.
    page.clock.set_fixed_time(0)
    page.clock.pause_at(0)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def options(page):
    return page.get_by_role("listbox").get_by_role("option")


def add_new_label(page, label):
    page.get_by_label("Add a label").fill(label)
    page.get_by_role("option", name=f"{label} new label").click()


def record(page):
    return page.get_by_role("article", name="Record")


def shown_id(page):
    """That of the record under review, once it can be answered."""
    expect(button(page, "Save")).to_be_enabled()
    return record(page).locator(".origin bdi").first.inner_text()


def choose_file(page, job, name, text):
    card = page.get_by_role("region", name=job)
    with page.expect_file_chooser() as chooser:
        button(card, "Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})
    return card
