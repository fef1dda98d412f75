"""A machine's labels: as proposals, in files, in the history and in the quality figures."""

from playwright.sync_api import expect

from tests.browser.driving import PHONE, button, choose_file, press, shown_id
from tests.core.model.test_machines import a_tenth_by_people
from tests.service.inprocess import serving
from tests.service.processes import until
from tests.service.replica.rebuild.driving import Model

MACHINE = {"labelled_by": "machine"}


def review(model, *proposed):
    """Opens the page on a record that the model takes for bread."""
    model.teach([{"text": "rye", "labels": ["bread"]}, {"text": "icing", "labels": ["cake"]}] * 5)
    model.post("/queue", {"id": "a", "text": "rye", "labels": proposed} | MACHINE)
    model.open("review")


def row(page, label):
    return page.locator(f'.answer [data-label="{label}"]')


def saved(model, page):
    expect(page.get_by_text("Every record is done")).to_be_visible()
    example = model.get("/history?id=a")["examples"][0]["example"]
    assert "labelled_by" not in example
    return example["labels"], example.get("rejected", [])


def test_a_proposal_is_ticked_in_place_of_the_models_choice_and_can_be_corrected(blank, page):
    blank.give_names({"cake": "Gateau"})
    page.set_viewport_size(PHONE)
    review(blank, "cake")
    expect(page.locator(".answer .name")).to_have_text(["Gateau proposed", "bread"])
    expect(page.locator(".answer .yes")).to_have_attribute("data-label", "cake")
    expect(page.locator(".progress")).to_contain_text("1 with a machine's proposal")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    shown_id(page)
    press(page, "Enter")
    assert saved(blank, page) == (["cake"], [])

    press(page, "ArrowLeft")
    expect(row(page, "cake")).to_contain_text("proposedtaken back")
    expect(page.locator(".answer .yes")).to_have_count(0)
    press(page, "2", "Enter")
    assert saved(blank, page) == (["bread"], [])


def test_a_cleared_proposal_is_rejected_and_a_new_label_is_made_only_on_purpose(blank, page):
    review(blank, "cake", "Braed")
    expect(row(page, "Braed")).to_contain_text("new label")
    press(page, "1", "3", "Enter")
    assert saved(blank, page) == (["bread"], ["cake"])
    assert blank.get()["labels"] == 2


def test_where_the_model_expects_a_rival_the_person_has_to_choose(blank, page):
    blank.configure(one_label=True)
    review(blank, "cake")
    expect(page.get_by_text("but this model expects another")).to_be_visible()
    shown_id(page)
    press(page, "Enter")
    expect(page.get_by_text("Choose a label, or press 0")).to_be_visible()
    press(page, "1", "Enter")
    assert saved(blank, page) == (["cake"], [])


def test_a_proposal_that_none_applies_is_said_and_needs_the_persons_own_word(blank, page):
    review(blank)
    expect(page.get_by_text("A machine proposed that no label applies.")).to_be_visible()
    shown_id(page)
    press(page, "Enter")
    expect(page.get_by_text("Choose a label, or press 0")).to_be_visible()
    press(page, "0", "Enter")
    assert saved(blank, page) == ([], [])


def test_a_files_labels_are_queued_as_proposals_and_can_be_removed(blank, page):
    blank.open("review")
    table = "Nr,text,guess\n1,rye,bread\n2,icing,cake\n3,bun,bread\n4,tea,\n"
    card = choose_file(page, "Add records", "old.csv", table)
    card.get_by_label("Role of Nr").select_option("Record id")
    expect(card.get_by_role("columnheader", name="Id", exact=True)).to_be_visible()
    card.get_by_label("It has a machine's labels").check()
    expect(card.get_by_role("alert")).to_have_text("Choose which column holds the labels.")
    card.get_by_label("Role of guess").select_option("Labels")
    expect(card).to_contain_text("4 records. A machine labelled 3.")
    button(card, "Add to the queue").click()
    expect(page.locator(".progress")).to_contain_text("4 to do")
    expect(page.locator(".progress")).to_contain_text("3 with a machine's proposal")
    assert shown_id(page) in "1234"
    assert blank.get()["examples"] == 0

    proposed = blank.get("/queue")["proposed"]
    button(page, "Remove…").click()
    page.get_by_label(f"{proposed} with a machine's unchecked labels").check()
    page.get_by_label("Remove them without a download").check()
    button(page, "Remove").click()
    expect(page.locator(".progress")).to_contain_text(f"{4 - proposed} to do")

    blank.post("/queue", {"text": "scone", "labels": ["cake"]} | MACHINE)
    blank.open("settings")
    button(page, "Delete the model").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"the {5 - proposed} records in its review")


def test_a_file_is_taught_as_a_machines_and_the_history_says_so(blank, page):
    blank.open("files")
    card = choose_file(page, "Teach from a file", "llm.csv", "text,labels\nrye,bread\n")
    card.get_by_label("A machine gave these labels").check()
    expect(card).to_contain_text("A machine labelled 1.")
    button(card, "Teach").click()
    expect(card.get_by_role("status")).to_contain_text("1 learned")
    choose_file(page, "Teach from a file", "staff.csv", "text,labels\nicing,cake\n")
    button(card, "Teach").click()
    expect(page.locator("#health")).to_contain_text("2 examples")

    blank.open("history")
    tags = page.get_by_role("region", name="Examples").locator(".tag")
    expect(tags).to_have_text(["cake", "bread", "by a machine"])


def test_quality_is_called_agreement_until_people_answer_and_then_shows_the_pairs(tmp_path, page):
    examples = [one.to_dict() for one in a_tenth_by_people()]
    with serving(tmp_path, refit_seconds=0.01) as running:
        model, health = Model(running.http), page.locator("#health")
        model.teach([one for one in examples if "labelled_by" in one])
        page.goto(f"{running.url}/#/default/quality")
        expect(page.locator("main .notice")).to_contain_text("only agreement")
        expect(page.locator(".tiles")).to_contain_text("The best label is the machine's")
        expect(health).to_contain_text("of best labels agree with a machine")
        pairs = page.get_by_role("region", name="Where a machine and people disagree")
        expect(pairs).to_have_count(0)

        until(lambda: not model.call("GET").json()["refit"])
        model.teach([one for one in examples if "labelled_by" not in one])
        names = [{"label": "0", "name": "<b>Rye</b>"}, {"label": "1", "name": "Wheat"}]
        model.call("POST", "/vocabulary", json={"labels": names, "teach": False})
        cells = pairs.get_by_role("row").filter(has_text="Wheat").get_by_role("cell")
        expect(cells).to_contain_text(["Wheat 1", "<b>Rye</b> 0"], timeout=120_000)
        expect(health).to_contain_text("of best labels right")
        expect(page.locator("main .notice")).to_have_count(0)
        page.close()


def test_accepting_says_when_its_precision_is_only_agreement(blank, page):
    pair = [{"text": "rye", "labels": ["bread"]}, {"text": "icing", "labels": ["cake"]}]
    blank.teach([one | MACHINE for one in pair * 149])
    for _ in range(10):  # Without traffic, feedback that only confirms shows no precision.
        blank.post("/predict", {"text": "icing"})
    blank.teach([one | MACHINE for one in pair])
    blank.post("/queue", [{"id": id_, "text": "rye"} for id_ in "abc"])
    blank.open("review")
    shown_id(page)
    page.get_by_label("Precision").select_option("0.8")
    button(page, "Find them").click()
    expect(page.get_by_role("dialog")).to_contain_text("of such labels agree with a machine")
