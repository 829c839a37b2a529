"""The widgets of a small built book, used in a browser."""

import base64
import io

import numpy as np
import pytest
import torch
from conftest import HOSTILE, ROOT
from PIL import Image

import hsb_core as hsb
from hsb_book.live import networks
from hsb_book.live.widget import LiveNetwork
from hsb_core.views.thumbnails import monitor_set

pytestmark = pytest.mark.xdist_group("book")  # one worker, so that the book is built once


def test_the_explorer_shows_the_stored_numbers(visit):
    results = hsb.stored("mnist-cifar")
    page, shown = visit("book/index"), results[0]
    cell, detail = page.locator('[data-entry="1-1-2"]'), page.locator(".hsb-detail")
    cell.click()
    total = shown.counts[1, 1].sum()
    assert f"mnist: 2. True cat, predicted dog: {shown.counts[1, 1, 2]} of {total}" in detail.inner_text()
    assert detail.locator(".hsb-example").count() == 8
    assert abs(int(cell.inner_text()) - 100 * shown.shares[1, 1, 2]) <= 0.5
    page.get_by_label("Show", exact=True).select_option("counts")
    assert page.locator(".hsb-cell").all_inner_texts() == list(map(str, shown.counts.ravel()))
    page.get_by_label("Training step").fill("4")
    step, early = list(shown.history.items())[4]
    assert page.locator(".hsb-cell").all_inner_texts() == list(map(str, early.counts.ravel()))
    assert f"step {step}" in page.locator(".hsb-steps").inner_text()
    page.get_by_label("Training step").press("End")
    other = next(r for r in results if r.title == "mlp" and r.spec.seed == 1)
    page.get_by_label("Model", exact=True).select_option("mlp")
    if page.get_by_label("Profile", exact=True).count():
        page.get_by_label("Profile", exact=True).select_option(other.spec.profile)
    page.get_by_label("Seed", exact=True).select_option("1")
    assert page.locator(".hsb-cell").all_inner_texts() == list(map(str, other.counts.ravel()))
    assert f"AHCA {other.ahca:.1f}" in page.locator(".hsb-metrics").inner_text()
    page.locator('[data-entry="0-3-0"]').hover()
    assert f"True truck, predicted automobile: {other.counts[0, 3, 0]} of" in page.locator(".hsb-tip").inner_text()


def test_the_explorer_opens_on_images_even_where_mistakes_are_rare(visit):
    detail = visit("notebooks/fig6").locator(".hsb-detail")
    detail.wait_for()
    assert detail.locator(".hsb-example").count() > 0


def test_the_explorer_works_by_keyboard(visit):
    page = visit("book/index")
    page.locator('[data-entry="0-0-0"]').focus()
    for key in ("ArrowRight", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert "True dog, predicted cat" in page.locator(".hsb-detail").inner_text()
    assert page.url.endswith("book/index.html")


def test_on_a_phone_the_matrices_fit_and_the_menu_opens(visit):
    page = visit("notebooks/fig9", viewport={"width": 375, "height": 700}, color_scheme="dark")
    page.locator(".hsb-grid").first.wait_for()
    boxes = [grid.bounding_box() for grid in page.locator(".hsb-grid").all()]
    assert len(boxes) == 8
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= 375 for box in boxes)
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


def test_the_slab_sliders_work_with_no_kernel(visit):
    page = visit("notebooks/slabs_fig6")
    page.get_by_label("Side probability").fill("6")
    assert "0.521 for y = +1, 0.198 for y = −1" in page.locator(".hsb-anatomy").inner_text()
    page.get_by_label("Slabs s").fill("3")
    assert page.locator(".hsb-density > span").count() == 7
    page.get_by_label("Margin").fill("4")
    assert "leaves no room for 7 slabs" in page.locator(".hsb-anatomy").inner_text()


def test_the_static_playground_switches_between_the_published_maps(visit):
    page = visit("notebooks/playground")
    page.get_by_label("Map", exact=True).select_option("corrupted-cifar")
    assert page.locator(".hsb-result .hsb-grid").count() == 5
    assert "fog + deer" in page.locator(".hsb-leaves").inner_text()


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
    dog = widget.photographs[2, 1]
    wide = np.pad(dog.transpose(1, 2, 0).repeat(8, 0).repeat(8, 1), [(0, 0), (40, 40), (0, 0)])
    Image.fromarray(wide).save(tmp_path / "mine.png")
    page.locator(".hsb-live input").set_input_files(tmp_path / "mine.png")
    expect_answers(page, twos[0], dog)
    assert (address.endswith("#live=3,10"), "#" in page.url) == (True, False)
    page.locator(".hsb-live input").set_input_files(ROOT / "README.md")
    page.get_by_text("cannot read README.md").wait_for()
    assert (book / "_build/html/_static" / networks.WEIGHTS_FILE).stat().st_size < 3e6


def with_scripts(page, code, argument):
    scripts = [
        (ROOT / f"book/hsb_book/static/{name}.js").read_text(encoding="utf-8") for name in ("run_layers", "own_inputs")
    ]
    return page.evaluate(f"argument => {{ {''.join(scripts)} {code} }}", argument)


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


def test_the_explorers_images_are_examples_that_landed_in_that_cell():
    result = hsb.load(next((ROOT / "tests/stored/format-1").glob("images-*-seed0.npz")))
    data = hsb.ConfusionExplorer(result).data
    sheet = np.asarray(Image.open(io.BytesIO(base64.b64decode(data["sheet"]["url"].split(",")[1]))).convert("RGB"))
    tiles = sheet.reshape(-1, 32, 32, 32, 3).transpose(0, 2, 4, 1, 3).reshape(-1, 3, 32, 32)
    _, monitor = result.coupling.build(seed=0)
    assert len(data["runs"][0]["examples"]) > 12
    for entry, examples in data["runs"][0]["examples"].items():
        landed = monitor.images[monitor.cells * 4 + result.monitor_predictions == entry]
        shown = [np.concatenate([tiles[digit][:1], tiles[photo]]) for digit, photo in examples]
        assert np.array_equal(shown, landed[:8])
