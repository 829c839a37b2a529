"""The widgets of a small built book, used in a browser."""

import base64

import numpy as np
import pytest
import torch
from conftest import HOSTILE, ROOT
from downloads import saved_picture, saved_table
from PIL import Image

from hsb_book.live import networks
from hsb_book.live.widget import LiveNetwork
from hsb_core.views.thumbnails import monitor_set
from hsb_core.views.widget import STATIC, read, sources

pytestmark = pytest.mark.xdist_group("book")  # one worker, so that the book is built once


def test_the_explorer_opens_on_images_even_where_mistakes_are_rare(visit):
    detail = visit("notebooks/fig6").locator(".hsb-detail")
    detail.wait_for()
    assert detail.locator(".hsb-example").count() > 0


def test_on_a_phone_a_tap_moves_nothing_its_answer_is_in_view_and_the_menu_opens(visit):
    page = visit("notebooks/fig9", viewport={"width": 375, "height": 700}, color_scheme="dark", has_touch=True)
    for entry in ("0-1-0", "7-7-7"):
        cell = page.locator(f'[data-entry="{entry}"]')
        cell.evaluate("cell => cell.scrollIntoView({block: 'center', behavior: 'instant'})")
        before = cell.bounding_box()
        cell.tap()
        detail, grid = page.locator(".hsb-detail").bounding_box(), page.locator(".hsb-grid").nth(int(entry[0]))
        assert cell.bounding_box() == before
        assert before["y"] < detail["y"] < detail["y"] + detail["height"] <= 700
        assert 0 <= grid.bounding_box()["x"] <= 375 - grid.bounding_box()["width"]
        assert before["y"] - page.get_by_label("Training step").bounding_box()["y"] < 700
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.locator(".primary-toggle:visible").first.click()
    page.get_by_role("link", name="The method").first.click()
    page.locator("mjx-container").first.wait_for()
    assert page.url.endswith("method.html")


def test_a_class_name_stays_text(visit):
    page = visit("names")
    page.locator(".hsb-cell").first.click()
    assert f"True {HOSTILE}" in page.locator(".hsb-detail").inner_text()
    assert page.get_by_role("rowheader").first.inner_text() == HOSTILE
    assert HOSTILE in page.locator(".hsb-table + .hsb-note").inner_text()
    assert page.locator("article mjx-container, .hsb-table b, .hsb-grid b").count() == 0


def test_without_javascript_there_is_a_picture(visit):
    assert visit("book/index", java_script_enabled=False).locator(".hsb-static img").last.bounding_box()["height"] > 200


def test_the_playgrounds_page_is_light_and_has_a_picture_for_the_editor(visit, book):
    page = visit("notebooks/playground")
    page.get_by_role("button", name="Lowest").click()
    assert "playground.map=" in page.url
    assert "needs a kernel" in page.locator(".hsb-editor-picture").inner_text()
    assert (book / "_build/html/notebooks/playground.html").stat().st_size < 2e6


def test_the_slab_sliders_work_with_no_kernel(visit):
    page = visit("notebooks/slabs_fig6")
    page.get_by_label("Side probability").fill("6")
    assert "0.521 for y = +1, 0.198 for y = −1" in page.locator(".hsb-anatomy").inner_text()
    page.get_by_label("Slabs s").fill("3")
    assert page.locator(".hsb-density > span").count() == 7
    page.reload()
    bars = saved_table(page).query("label == 1")
    assert (set(bars["slabs"]), set(bars["p_plus"])) == ({7}, {0.667})
    assert ((bars["to"] - bars["from"]) * bars["density"]).sum() == pytest.approx(1, abs=0.01)
    page.get_by_label("Margin").fill("4")
    assert "leaves no room for 7 slabs: lower the margin, or take fewer" in page.locator(".hsb-anatomy").inner_text()


def live_page(visit, name="book/index"):
    page = visit(name)
    page.wait_for_function(
        "[...document.querySelectorAll('.hsb-live-verdict')].filter(b => b.innerText != '…').length == 2"
    )
    return page


def expect_answers(page, digit, photograph):
    """Each bar is within three points of what PyTorch makes of these CHW images."""
    inputs = (np.concatenate([digit, photograph]), photograph)
    outputs = [r.model()(torch.tensor(x[None])).softmax(1)[0] for r, x in zip(networks.results(), inputs, strict=True)]
    page.wait_for_function(
        """exact => [...document.querySelectorAll('.hsb-live output')]
            .every((output, k) => Math.abs(parseInt(output.value) - exact[k]) < 3)""",
        arg=(100 * torch.cat(outputs)).tolist(),
    )


def test_the_live_networks_answer_for_picked_and_own_pictures_and_a_link_restores_them(visit, book, tmp_path):
    page, widget = live_page(visit), LiveNetwork()
    (ones, twos), trucks = widget.digits, widget.photographs[3]
    expect_answers(page, ones[0], trucks[0])
    page.get_by_label("Digit: 2, example 4").click()
    page.get_by_label("Photograph: truck, example 11").click()
    expect_answers(page, twos[0], trucks[1])
    address = page.url
    page.reload()
    expect_answers(page, twos[0], trucks[1])
    live = page.locator(".hsb-live")
    answers = saved_table(live)
    assert answers[["digit", "photograph"]].to_numpy().tolist() == [[2, "truck"]] * 2
    shown = [int(text.rstrip("%")) for text in live.locator("output").all_inner_texts()]
    assert answers.filter(like="percent").to_numpy().ravel() == pytest.approx(shown, abs=0.51)
    assert (saved_picture(live).max(-1) < 10).sum() > 128**2  # the digit's black canvas
    dog = widget.photographs[2, 1]
    wide = np.pad(dog.transpose(1, 2, 0).repeat(8, 0).repeat(8, 1), [(0, 0), (40, 40), (0, 0)])
    Image.fromarray(wide).save(tmp_path / "mine.png")
    page.locator(".hsb-live input").set_input_files(tmp_path / "mine.png")
    expect_answers(page, twos[0], dog)
    assert address.endswith("?live_network.digit=3&live_network.photograph=10")
    assert page.url.endswith("?live_network.digit=3")
    page.locator(".hsb-live input").set_input_files(ROOT / "README.md")
    page.get_by_text("cannot read README.md").wait_for()
    assert (book / "_build/html/_static" / networks.WEIGHTS_FILE).stat().st_size < 3e6


def with_scripts(page, code, argument):
    """Runs `code` with all that the live network's helper modules export."""
    modules = [sources(LiveNetwork.module.parent / f"{name}.js") for name in ("run_layers", "own_inputs")]
    exports = ", ".join(f"...await importModules({module})" for module in modules)
    start = f"{read(STATIC / 'modules.js')} const {{decodeBytes, loadNetwork, digitFrom}} = {{{exports}}};"
    return page.evaluate(f"async argument => {{ {start} {code} }}", argument)


def test_a_drawn_digit_is_centred_and_scaled_as_mnists_are(visit):
    page = live_page(visit)
    for strokes in ([[[5, 5], [25, 5], [5, 35], [25, 35]]], [[[120, 10], [100, 150]]]):
        ink = np.reshape(with_scripts(page, "return [...digitFrom(argument)];", strokes), (32, 32))
        centre = [np.average(np.arange(32), weights=ink.sum(axis)) for axis in (0, 1)]
        assert centre == pytest.approx([16, 16], abs=0.5)
        assert 19 <= (ink.max(1) > 100).sum() <= 21
    page.get_by_label("Digit: 2, example 4").click()
    box = page.locator(".hsb-live-input").first.bounding_box()
    page.mouse.move(box["x"] + 30, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 25, box["y"] + 60, steps=5)
    page.mouse.up()
    page.wait_for_function("['automobile', 'cat'].includes(document.querySelector('.hsb-live-verdict').innerText)")


@pytest.mark.parametrize("which", [0, 1])
def test_the_live_networks_predict_as_pytorch_does_on_the_monitor_set(which, visit):
    result = networks.results()[which]
    images = monitor_set(result.spec).images
    code = """const [which, images] = argument, network = loadNetwork(window.hsbLiveNetworks[which]);
    return images.map((image) => network(32, decodeBytes(image)));"""
    encoded = [base64.b64encode(image.transpose(1, 2, 0).tobytes()).decode() for image in images]
    predictions = np.argmax(with_scripts(live_page(visit), code, [which, encoded]), 1)
    assert (predictions == result.monitor_predictions).mean() >= 0.99
