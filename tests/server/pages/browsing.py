"""What a person does and sees on a page."""

MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = 120_000


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def fits_a_phone(page, screenshot):
    desktop = page.viewport_size
    page.set_viewport_size({"width": 340, "height": 800})
    page.screenshot(path=screenshot.with_suffix(".png"))
    fits = page.evaluate("document.documentElement.scrollWidth") <= 340
    page.set_viewport_size(desktop)
    return fits


def row_of(page, pseudonym):
    return page.locator(".people tbody tr").filter(has=page.get_by_role("rowheader", name=pseudonym))
