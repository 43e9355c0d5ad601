"""The console in real Chromium, in front of `kinestream up`."""

import json
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from kinestream.paths.samples import SHAPES
from tests.support import commands
from tests.support.browser import FLAGS, sketch, teach, write_camera
from tests.support.commands import PATIENCE_S, complaint, results
from tests.support.drawings import rng
from tests.support.props import waved

pytestmark = pytest.mark.xdist_group("console")

TOKEN, MARKUP = "s3cret", "<img src=x onerror=alert(1)>"
PAINTED = "canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"


@pytest.fixture
def page(tmp_path):
    """Fails on an error in a script, and on a request to anywhere but the gateway."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    faults, hosts = [], set()
    with sync_playwright() as playwright:
        camera = write_camera(waved(SHAPES["star"]), tmp_path / "camera.y4m")
        browser = playwright.chromium.launch(executable_path=chromium, args=[*FLAGS, camera])
        page = browser.new_page(viewport={"width": 1280, "height": 860}, reduced_motion="reduce")
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: hosts.update(re.findall(r"//([^/]+)", request.url)[:1]))
        yield page
        browser.close()
    assert (faults, len(hosts)) == ([], 1)


def test_draw_teach_see_correct_and_use_the_camera(page):
    random, events, newest = rng(), page.locator("#events li b"), page.locator("#attempts li").first
    with commands.started("up", "--port", 0, "--token", TOKEN) as up:
        page.goto(json.loads(up.stdout.readline())["url"])
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("#health")).to_have_text("All ready")
        expect(page.locator("#services li")).to_have_count(8)

        # Three circles are taught, and the fourth is an event.
        expect(page.locator("#guide")).to_have_text("Draw the same shape three times.")
        teach(page, "circle", SHAPES["circle"], random)
        sketch(page, SHAPES["circle"], random)
        expect(events).to_have_text(["circle"])
        expect(page.locator("#steps")).to_contain_text("LDR")
        expect(page.locator("#raster-note")).to_contain_text("neurons")
        expect(page.locator("#recurrence-note")).to_have_text("Dark is alike")
        assert all(page.locator(canvas).evaluate(PAINTED) for canvas in ("#view", "#raster", "#recurrence"))

        # An open circle fires too, until one click says that it was none.
        sketch(page, SHAPES["circle"][:-4], rng(5))
        expect(events).to_have_text(["circle"] * 2)
        expect(page.locator("#attempts .accepted")).to_have_count(2)
        newest.get_by_role("button", name="none").click()
        expect(newest).to_contain_text("Taught as none")
        expect(page.locator("#health")).to_have_text("All ready")
        sketch(page, SHAPES["circle"][:-4], rng(5))
        expect(newest).to_contain_text("No event")
        sketch(page, SHAPES["circle"], random)
        expect(newest).to_contain_text("Recognized: circle")
        expect(events).to_have_count(3)

        # By keyboard alone, at a phone's width and in the dark, with markup for a name.
        page.set_viewport_size({"width": 360, "height": 740})
        page.emulate_media(color_scheme="dark")
        page.locator("#view").focus()
        for key in ("Down", "Down", "Right", "Right", "Right"):
            page.keyboard.press(f"Arrow{key}")
        expect(newest).to_contain_text("No event")
        page.keyboard.press("Tab")
        page.keyboard.type(MARKUP + "\n")
        expect(page.locator("#library b")).to_have_text([MARKUP, "circle", "none"])
        expect(newest).to_contain_text(f"Taught as {MARKUP}")
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name=f"Delete {MARKUP}").press("Enter")
        expect(page.locator("#library b")).to_have_text(["circle", "none"])

        # The camera's object is outlined, and recalls a fact. Then its last seconds are taught.
        page.set_viewport_size({"width": 1280, "height": 860})
        results("fact", "cup", "--color", "white", "--shape", "rectangle")
        expect(page.locator("#facts li")).to_contain_text("cup")
        expect(page.locator("#health")).to_have_text("All ready")
        page.get_by_role("button", name="Camera", exact=True).click()
        expect(page.locator("#facts .lit")).to_contain_text("cup")
        expect(page.locator("#hull-note")).to_have_text("white rectangle")
        assert page.locator("#hull").evaluate(PAINTED)
        expect(newest).to_contain_text("No action is taught yet")
        expect(page.locator("#streams .problem")).to_contain_text("no action has been taught")
        page.get_by_label("Label", exact=True).fill("wave")
        page.get_by_label("Seconds to teach").fill("3")
        page.get_by_role("button", name="Teach the last").click()
        expect(page.locator("#library li").last).to_contain_text("waveaction")
        page.get_by_role("button", name="Draw").click()

        # A service's problem and an example's are shown as plain text.
        services = {"gateway": {"healthy": True, "ready": True, "library": "other", "problem": MARKUP}}
        examples = [{"id": "0", "kind": "gesture", "label": "damaged", "problem": MARKUP}]
        page.route(re.compile(r"/v1/examples\?"), lambda route: route.fulfill(json=examples))
        page.route(re.compile(r"/v1/services\?"), lambda route: route.fulfill(json=services))
        expect(page.locator("#services .problem")).to_have_text(MARKUP)
        expect(page.locator("#library .problem")).to_contain_text(MARKUP)

        # With no flags but the token, commands find the folder's gateway, for as long as it runs.
        assert results("tail", "--from-start", "--count", 1, "--token", TOKEN)[0]["label"] == "circle"
        page.get_by_role("link", name="API").click()
        expect(page.locator("#operations")).to_contain_text("/v1/streams/{stream}/points")
    assert "start `kinestream up`" in complaint("tail")
