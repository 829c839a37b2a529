"""The explorer, saved as one file and used in Chromium."""

import base64
import io
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import HOSTILE, ROOT, program
from downloads import blue, saved_picture, saved_table
from PIL import Image

import hsb_core as hsb


def some_runs():
    """Published runs: the MLP has two profiles, and the ResNet one."""
    wanted = [("resnet18", "standard", 0), ("resnet18", "standard", 1), ("mlp", "paper", 0), ("mlp", "standard", 1)]
    return [hsb.run("mnist-cifar", *run) for run in wanted]


def cells(page):
    page.locator(".hsb-cell").first.wait_for()
    return page.locator(".hsb-cell").all_inner_texts()


def test_the_explorer_shows_the_stored_numbers(show):
    results = some_runs()
    page, shown = show(hsb.ConfusionExplorer(results)), results[0]
    cell, detail = page.locator('[data-entry="1-1-2"]'), page.locator(".hsb-detail")
    cell.click()
    total = shown.counts[1, 1].sum()
    assert f"digit 2. True cat, predicted dog: {shown.counts[1, 1, 2]} of {total}" in detail.inner_text()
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
    page.get_by_label("Profile", exact=True).select_option("standard")
    assert page.locator(".hsb-cell").all_inner_texts() == list(map(str, other.counts.ravel()))
    assert f"AHCA {other.ahca:.1f}" in page.locator(".hsb-metrics").inner_text()
    page.locator('[data-entry="0-3-0"]').hover()
    assert f"True truck, predicted automobile: {other.counts[0, 3, 0]} of" in page.locator(".hsb-tip").inner_text()


def test_a_link_and_back_restore_the_view_and_its_downloads_are_that_view(show):
    runs = some_runs()[:2]
    page = show(hsb.ConfusionExplorer(runs), permissions=["clipboard-read", "clipboard-write"])
    opened = page.url
    page.get_by_label("Seed", exact=True).select_option("1")
    page.get_by_label("Show", exact=True).select_option("counts")
    page.get_by_label("Training step").fill("4")
    page.locator('[data-entry="1-0-3"]').click()
    page.get_by_role("button", name="Copy link").click()
    link, (step, early) = page.evaluate("navigator.clipboard.readText()"), list(runs[1].history.items())[4]
    page.goto(f"{opened}?explorer.seed=9&explorer.step=x&explorer.cell=9-9-9")
    assert "seed 0" in page.locator(".hsb-caption").first.inner_text()
    for arrive in (lambda: page.goto(link), lambda: (page.goto(opened), page.go_back())):
        arrive()
        assert cells(page) == list(map(str, early.counts.ravel()))
        assert "digit 2. True automobile, predicted truck" in page.locator(".hsb-detail").inner_text()
    table = saved_table(page)
    assert np.array_equal(table.filter(like="predicted"), early.counts.reshape(8, 4))
    assert (set(table["step"]), set(table["AHCA"])) == ({step}, {round(early.ahca, 1)})
    page.get_by_label("Training step").fill("0")
    first = saved_picture(page)
    page.get_by_label("Training step").press("End")
    assert 1000 < blue(saved_picture(page)) != blue(first)


def test_another_model_and_back_gives_the_figures_run(show):
    resnet, _, paper, standard = some_runs()
    page = show(hsb.ConfusionExplorer(paper, standard, resnet))
    first = cells(page)
    page.get_by_label("Model", exact=True).select_option("resnet18")
    assert cells(page) != first
    page.get_by_label("Model", exact=True).select_option("mlp")
    assert cells(page) == first


def test_a_cell_with_no_image_of_its_own_shows_another_runs_and_says_so(show):
    runs = some_runs()
    explorer = hsb.ConfusionExplorer(runs)
    own, *others = (run["examples"] for run in explorer.data["runs"])
    entry = next(e for other in others for e in other if e not in own and runs[0].counts.flat[e])
    page = show(explorer)
    page.locator(".hsb-cell").nth(entry).click()
    assert "this run put none of those here. These landed here with" in page.locator(".hsb-detail").inner_text()
    assert page.locator(".hsb-detail .hsb-example").count() > 0


def test_the_keyboard_moves_the_answer_and_escape_hides_the_tooltip(show):
    page = show(hsb.ConfusionExplorer(some_runs()[0]))
    page.locator('[data-entry="0-0-0"]').focus()
    for key in ("ArrowRight", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert "True dog, predicted cat" in page.locator(".hsb-detail").inner_text()
    assert page.locator(".hsb-tip").is_hidden()
    page.locator('[data-entry="1-0-0"]').hover()
    assert page.locator(".hsb-tip").is_visible()
    page.keyboard.press("Escape")
    assert page.locator(".hsb-tip").is_hidden()


@pytest.mark.parametrize("width", [390, 800])
def test_no_count_or_label_is_clipped(show, width):
    score = hsb.score("corrupted-cifar", np.full((5, 10, 10), 1000))
    page = show(hsb.ConfusionExplorer(score), viewport={"width": width, "height": 800})
    page.add_style_tag(content=".hsb { font-family: monospace !important }")
    page.get_by_label("Show", exact=True).select_option("counts")
    clipped = "all => all.filter(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight + 1).length"
    assert page.locator(".hsb-cell, [role=rowheader], .hsb-upright").evaluate_all(clipped) == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_printing_keeps_the_colours_in_the_dark_theme_too(show, tmp_path):
    page = show(hsb.ConfusionExplorer(some_runs()[0]), color_scheme="dark")
    cells(page)
    page.pdf(path=tmp_path / "page.pdf")  # with no backgrounds, as browsers print
    subprocess.run([program("pdftoppm"), "-r", "50", "-png", "-singlefile", "page.pdf", "page"], cwd=tmp_path)
    assert blue(np.asarray(Image.open(tmp_path / "page.png"))) > 2000


def test_an_audit_with_empty_cells_and_other_answers_opens(show):
    rows = [("=a", "=a", "=a")] * 3 + [("=a", HOSTILE, "=a"), (HOSTILE, HOSTILE, 'no, "idea"')]
    audit = hsb.audit(pd.DataFrame(rows, columns=["cue", "y", "said"]), "y", "said", ["cue"])
    page = show(hsb.ConfusionExplorer(audit))
    page.get_by_label("Show", exact=True).select_option("counts")
    expected = [str(count) if row.any() else "–" for row in audit.counts.reshape(-1, 3) for count in row]
    assert cells(page) == expected
    assert expected.count("–") == 3
    assert page.locator(".hsb-coupled").count() == 2
    assert "Accuracy 60.0" in page.locator(".hsb-metrics").inner_text()
    assert "training" not in page.locator(".hsb").inner_text().lower()
    table = saved_table(page)
    assert set(table["true"]) == {"'=a", HOSTILE}
    assert table['predicted no, "idea"'].sum() == 1
    assert hsb.ConfusionExplorer(audit).table().frame.filter(like="predicted").sum().sum() == 5


def test_an_audit_with_too_many_classes_shows_its_scores(show):
    audit = hsb.audit(pd.DataFrame(dict.fromkeys(["cue", "y", "said"], range(50))), "y", "said", ["cue"])
    page = show(hsb.ConfusionExplorer(audit))
    assert "Accuracy 100.0" in page.locator(".hsb-metrics").inner_text()
    assert "too many to draw" in page.locator(".hsb-caption").first.inner_text()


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
