"""Starting a rebuild, and following it."""

from playwright.sync_api import expect

from oplt.planning import PLANNERS


def test_a_rebuild_rolls_back_a_source(desk, page):
    desk.teach([{"text": "printer", "labels": ["junk"], "source": "bad import"}])
    desk.open("rebuild")
    expect(page.get_by_text("This model has not been rebuilt")).to_be_visible()
    tree = page.get_by_role("combobox", name="Tree")
    expect(tree).to_contain_text("huffman")
    offered = tree.evaluate("select => [...select.options].map(option => option.value)")
    assert set(offered) == set(PLANNERS) - {"taxonomy"} | {""}

    tree.select_option("huffman")
    page.get_by_label("Leave out a source").fill("bad import")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("1 example will be left out")
    assert desk.get("/rebuild")["state"] == "none"
    page.get_by_role("dialog").get_by_role("button", name="Rebuild").click()
    # A first rebuild may have kernels to compile.
    expect(page.get_by_text("Ended", exact=True)).to_be_visible(timeout=120_000)
    assert "The rebuilt model has taken over" in page.locator("main .notice").inner_text()
    expect(page.get_by_text("leaves out the source “bad import”")).to_be_visible()
    assert desk.get("/rebuild")["tree"] == "huffman"
    assert desk.get("/labels?search=junk")["total"] == 0


def test_a_range_of_dates_is_counted_and_an_unknown_source_is_refused(desk, page):
    desk.open("rebuild")
    page.get_by_label("Also leave out all from").fill("2020-01-01")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("241 examples will be left out")
    page.get_by_role("button", name="Cancel", exact=True).click()
    page.get_by_label("Leave out a source").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("nobody")
    assert desk.get("/rebuild")["state"] == "none"


def test_progress_is_shown_and_a_refused_cancellation_says_why(blank, page):
    # A real rebuild of a small model would be over before the page had read it.
    running = blank.get("/rebuild") | {
        "state": "running",
        "position": blank.get()["position"],
        "epochs": 2,
        "stage": "training",
        "progress": 0.4,
    }
    page.route("**/rebuild?", lambda route: route.fulfill(json=running))
    blank.open("rebuild")
    expect(page.get_by_role("progressbar", name="training")).to_have_attribute("value", "0.4")
    page.get_by_role("button", name="Cancel the rebuild").click()
    with page.expect_response(lambda response: response.request.method == "DELETE") as refusal:
        page.get_by_role("button", name="Stop rebuilding").click()
    assert refusal.value.status == 409
    expect(page.get_by_role("dialog")).to_contain_text(refusal.value.json()["detail"])


def test_a_worse_rebuild_shows_its_figures_and_waits_for_consent(blank, page):
    texts = [{"title": f"topic{n % 20}", "body": f"filler{n * 7 % 23}"} for n in range(460)]
    blank.teach([{"text": text, "labels": [text["title"]]} for text in texts])
    blank.open("rebuild")
    page.get_by_role("button", name="Start a rebuild").click()
    page.get_by_label("Only compare it").check()
    page.get_by_role("dialog").get_by_role("button", name="Rebuild").click()
    expect(page.get_by_text("nothing was changed")).to_be_visible(timeout=120_000)
    blank.open("settings")
    page.get_by_label("field_weights").fill("title=0.01,body=100")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("dialog").get_by_role("button", name="Rebuild").click()
    expect(page.get_by_text("The rebuild is clearly worse")).to_be_visible(timeout=120_000)
    expect(page.get_by_role("row", name="Present")).to_contain_text("100.0%")
    page.get_by_role("button", name="Rebuild all the same").click()
    page.get_by_role("dialog").get_by_role("button", name="Rebuild").click()
    expect(page.get_by_text("has taken over")).to_be_visible(timeout=120_000)
    assert blank.get()["settings"]["field_weights"].startswith("title=")


def test_a_setting_that_drops_examples_needs_consent(blank, page):
    blank.teach(
        [{"text": "rye", "labels": ["bread"]}, {"text": "bun", "labels": ["bread", "sweet"]}]
    )
    blank.open("settings")
    page.get_by_label("one_label").check()
    page.get_by_role("button", name="Save").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("learns 1 example")
    expect(dialog).to_contain_text("They drop 1 of its labels: 'sweet'.")
    dialog.get_by_role("button", name="Rebuild").click()
    assert blank.get("/rebuild")["state"] == "none"
    dialog.get_by_label("Go ahead, and accept this loss").check()
    dialog.get_by_role("button", name="Rebuild").click()
    expect(page.get_by_text("The rebuilt model has taken over")).to_be_visible(timeout=120_000)
