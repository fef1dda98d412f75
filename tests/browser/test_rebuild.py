"""Starting a rebuild, and following it."""

from playwright.sync_api import expect

from oplt.planning import PLANNERS


def test_a_rebuild_plans_a_tree_and_shows_how_it_compares(desk, page):
    desk.open("rebuild")
    expect(page.get_by_text("This model has not been rebuilt")).to_be_visible()
    tree = page.get_by_role("combobox", name="Tree")
    expect(tree).to_contain_text("huffman")
    offered = tree.evaluate("select => [...select.options].map(option => option.value)")
    assert set(offered) == set(PLANNERS) - {"taxonomy"} | {""}

    tree.select_option("huffman")
    page.get_by_role("button", name="Start a rebuild").click()
    expect(page.get_by_role("dialog")).to_contain_text("learns 241 examples")
    assert desk.get("/rebuild")["state"] == "none"
    page.get_by_role("dialog").get_by_role("button", name="Rebuild").click()
    # A first rebuild may have kernels to compile.
    expect(page.get_by_text("Ended", exact=True)).to_be_visible(timeout=120_000)
    assert "The rebuilt model has taken over" in page.locator("main .notice").inner_text()
    expect(page.get_by_text(desk.get("/rebuild")["comparison"]["detail"])).to_be_visible()
    assert desk.get("/rebuild")["tree"] == "huffman"


def test_progress_is_shown_and_a_refused_cancellation_says_why(blank, page):
    # A real rebuild of a small model would be over before the page had read it.
    running = blank.get("/rebuild") | {
        "state": "running",
        "position": blank.get()["position"],
        "epochs": 2,
        "stage": "training",
        "progress": 0.4,
    }
    page.route(
        "**/rebuild",
        lambda route: (
            route.fulfill(json=running) if route.request.method == "GET" else route.continue_()
        ),
    )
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
    page.get_by_role("button", name="Only compare").click()
    expect(page.get_by_text("nothing was changed")).to_be_visible(timeout=120_000)
    blank.open("settings")
    page.get_by_label("Field weights").fill("title=0.01,body=100")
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
    page.get_by_label("One label").check()
    page.get_by_role("button", name="Save").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("learns 1 example")
    expect(dialog).to_contain_text("They drop 1 of its labels: 'sweet'.")
    dialog.get_by_role("button", name="Rebuild").click()
    assert blank.get("/rebuild")["state"] == "none"
    dialog.get_by_label("Go ahead, and accept this loss").check()
    dialog.get_by_role("button", name="Rebuild").click()
    expect(page.get_by_text("The rebuilt model has taken over")).to_be_visible(timeout=120_000)
