"""The figures and charts."""

from playwright.sync_api import expect

from tests.service.monitoring.test_quality import stream


def test_the_figures_and_the_curve_are_the_services(desk, page):
    quality = desk.get("/quality")
    desk.open("quality")
    expect(page.locator(".figure").first).to_have_text(f"{quality['p@1']:.1%}")
    expect(page.get_by_text(quality["explanation"])).to_be_visible()
    history = page.get_by_role("slider", name="Quality over time")
    expect(history).to_have_attribute("aria-valuemax", str(len(quality["history"]) - 1))
    expect(history.locator("path.line")).to_have_count(3)

    curve = page.get_by_role("slider", name="Precision against threshold")
    curve.press("Home")
    curve.press("ArrowRight")
    point = quality["thresholds"][1]
    reading = curve.get_attribute("aria-valuetext").split(", ")
    assert reading[0] == f"at {point['threshold']:.2f}"
    point["precision at least"] = point["precision_interval"][0]
    for shown in reading[1:]:
        name, value = shown.removesuffix("%").rsplit(maxsplit=1)
        assert abs(int(value) - 100 * point[name.lower()]) <= 0.5001


def test_a_shift_in_the_stream_shows_as_drift(blank, page):
    blank.teach([one.to_dict() for one in stream(2000)])
    blank.teach([one.to_dict() for one in stream(300, seed=1, shift=7)])
    blank.open("quality")
    expect(page.locator("#health")).to_contain_text("Predictions have lately got worse")
    expect(page.get_by_text("P@1 fell").first).to_be_visible()


def test_lag_is_charted_as_it_is_read(blank, page):
    # A real backlog would be gone before the page had read it.
    behind = blank.get() | {"lag": 1200}
    page.route(f"**/{blank.name}", lambda route: route.fulfill(json=behind))
    blank.open("quality")
    expect(page.get_by_text("1,200 events behind")).to_be_visible()
    expect(page.locator(".legend", has_text="Events")).to_have_text("Events 1.2K")
    expect(page.get_by_text("There is no estimate to show")).to_have_count(2)
    expect(page.get_by_text("Its quality is not known yet")).to_be_visible()
