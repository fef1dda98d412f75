"""Creating, configuring and deleting a model."""

from playwright.sync_api import expect

from tests.core.streams import examples


def test_a_model_is_created_configured_and_deleted(server, page):
    def fetch():
        return server.http.get("/v1/models/books")

    page.goto(server.url)
    page.get_by_role("button", name="New model").click()
    page.get_by_label("Name", exact=True).fill("default")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("There is a model of this name already.")
    page.get_by_label("Name", exact=True).fill("books")
    page.get_by_label("at most one label").check()
    page.get_by_role("button", name="Create").click()
    expect(page).to_have_title("Files · books · oplt")
    before = fetch().json()["settings"]
    assert before["one_label"]

    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Max memory").fill("lots")
    page.get_by_label("Arity").fill("4")
    page.get_by_label("Strip HTML").check()
    page.get_by_role("button", name="Save changes").click()
    expect(page.get_by_role("alert")).to_contain_text("Max memory must be")
    page.get_by_label("Max memory").fill("0.5 gb")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Max memory")).to_have_value("500MB")
    changes = {"max_memory": 500_000_000, "arity": 4, "strip_html": True}
    assert fetch().json()["settings"] == before | changes

    page.get_by_role("button", name="Delete the model").click()
    page.get_by_label("Type its name").fill("book")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That is not “books”.")
    page.get_by_label("Type its name").fill("books")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Try · default · oplt")
    assert fetch().status_code == 404


def test_a_fixed_setting_of_a_model_that_has_learned_is_changed_by_a_rebuild(desk, page):
    desk.open("settings")
    page.get_by_label("Seed", exact=True).fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("It takes a rebuild to set Seed to 7.")
    page.get_by_role("dialog").get_by_role("button", name="Rebuild").click()
    expect(page.get_by_text("The rebuilt model has taken over")).to_be_visible(timeout=120_000)
    assert (desk.get()["settings"]["seed"], desk.get()["examples"]) == (7, 241)


def test_a_ceiling_that_drops_what_was_learned_is_set_only_with_consent(blank, page):
    def ceiling():
        return blank.get()["settings"]["max_memory"]

    blank.teach([one.to_dict() for one in examples(3000, 200)])
    blank.open("settings")
    page.get_by_label("Max memory").fill("1MB")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("1,000,000 bytes would drop")
    page.get_by_role("button", name="Lower it").click()
    assert ceiling() == 2 * 10**9
    page.get_by_label("Drop them").check()
    page.get_by_role("button", name="Lower it").click()
    expect(page.get_by_label("Max memory")).to_have_value("1MB")
    expect(page.get_by_text("at its ceiling")).to_be_visible()
    assert ceiling() == 10**6


def test_unsaved_settings_are_not_left_without_a_word(blank, page):
    blank.open("settings")
    page.get_by_label("Seed", exact=True).fill("7")
    expect(page.get_by_text("Not saved: Seed")).to_be_visible()
    page.get_by_role("link", name="Tree").click()
    page.get_by_role("button", name="Stay").click()
    expect(page).to_have_url(blank.address("settings"))
    expect(page.get_by_label("Seed", exact=True)).to_have_value("7")
    page.get_by_role("link", name="Tree").click()
    page.get_by_role("button", name="Leave").click()
    expect(page.get_by_text("The tree is empty")).to_be_visible()
