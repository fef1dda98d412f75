"""The main flows in Firefox. Playwright drives only its own build of it, so these use Selenium."""

import os

import pytest
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.conftest import find_program
from tests.service.processes import until


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector, text=""):
        """The first that is shown, is not disabled and holds the text, once there is one."""

        def first(driver):
            found = driver.find_elements(By.CSS_SELECTOR, f"{selector}:not([aria-disabled=true])")
            return next((one for one in found if one.is_displayed() and text in one.text), None)

        wait = WebDriverWait(self.driver, 120, 0.05, [StaleElementReferenceException])
        return wait.until(first, f"no {selector} with {text!r}")

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def tab(downloads):
    options = FirefoxOptions()
    names = os.environ.get("FIREFOX") or "firefox-esr", "firefox"
    options.binary_location = find_program("Firefox", *names)
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)  # It may reach this machine only.
    options.set_preference("network.proxy.type", 0)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    with Firefox(options, FirefoxService(find_program("geckodriver", "geckodriver"))) as driver:
        yield Tab(driver)


def test_a_text_is_tried_and_corrected_and_a_label_is_renamed(tab, desk):
    tab.driver.get(desk.address("try"))
    tab.find("textarea").send_keys("paper jam in the printer")
    tab.find(".like", "Like “")
    tab.find('[aria-label="Reject printer"]').click()
    tab.find(".taught li", "not printer")
    tab.find("[role=combobox]").send_keys("Video Calls", Keys.ENTER)
    tab.find(".taught li", "✓ video calls")
    assert desk.get()["examples"] == 242

    tab.find("nav a", "Labels").click()
    tab.find('[aria-label="Rename wifi"]').click()
    tab.type("network", Keys.ENTER)
    tab.find("tbody th", "network")


def test_records_are_reviewed_by_keyboard_taken_back_after_a_reload_and_downloaded(
    tab, blank, downloads
):
    blank.give_names({"y1": "Bread", "y2": "Cake"})
    blank.post("/queue", [{"id": id_, "text": f"order {id_}"} for id_ in "ab"])
    tab.driver.get(blank.address("review"))
    tab.find(".desk button", "Save")
    first = tab.find(".origin").text
    tab.type("1", Keys.ENTER)
    tab.find(".last", "Saved: Bread.")
    tab.driver.refresh()
    tab.find(".last button", "Take back")
    tab.type(Keys.ARROW_LEFT)
    tab.find(".origin", first)
    tab.type("/")
    tab.find("[role=option]", "Cake").click()
    tab.type(Keys.ENTER)
    tab.find(".last", "Saved: Cake.")

    tab.find("button", "Download CSV").click()
    file = downloads / f"{blank.name}-queue.csv"
    until(lambda: file.exists() and f"{first},order {first},y2," in file.read_text())


def test_a_file_is_taught_and_undone(tab, blank, tmp_path):
    blank.teach([{"text": "green leaves", "labels": ["tea"]}])
    (file := tmp_path / "desk.csv").write_text("text,labels\nRye starter,bread\nSponge,cake\n")
    tab.driver.get(blank.address("files"))
    tab.find(".drop").find_element(By.CSS_SELECTOR, "input").send_keys(str(file))
    tab.find("button", "Teach").click()
    tab.find(".notice", "2 learned")

    tab.find("nav a", "History").click()
    tab.find('[aria-label="Undo desk.csv"]').click()
    tab.find("dialog button", "Undo").click()
    tab.find(".notice", "The rebuilt model has taken over")
    assert blank.get()["examples"] == 1
