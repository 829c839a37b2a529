"""The playground that needs no kernel, with some of the published pairings."""

import numpy as np
import pytest
from downloads import saved_table

from hsb_book import playground, studies
from hsb_book.playground import Playground
from hsb_core.views.thumbnails import Sheet, monitor_set


@pytest.fixture(scope="module")
def published():
    return studies.published_pairings()


def test_any_map_shows_its_own_result_its_mirrors_or_that_it_has_none(published, show):
    some = published[:3]  # digit 1 has airplane and automobile; digit 2 has bird, and cat, deer or dog
    page = show(Playground(some))
    verdict = page.locator(".hsb-verdict")

    def click(*labels):
        for label in labels:
            page.get_by_label(f"digit {label}", exact=True).click()

    def expect_result(result):
        rank = 1 + sum(other.ahca > result.ahca for other in some)
        assert f"AHCA {result.ahca:.1f}: rank {rank} of the 3 published maps" in verdict.inner_text()
        assert page.locator(".hsb-result .hsb-cell").all_inner_texts() == list(map(str, result.counts.ravel()))

    page.get_by_label("Show", exact=True).select_option("counts")
    expect_result(some[0])
    click("2 with cat")
    assert verdict.inner_text() == "Pick one more class for digit 2."
    assert page.locator(".hsb-result .hsb-cell").count() == 0
    click("2 with dog")
    expect_result(some[2])
    click("1 with bird", "1 with dog")  # each changes places with one of digit 1's
    page.reload()
    expect_result(some[2])
    assert "not trained. Shown is its mirror" in verdict.inner_text()
    assert np.array_equal(saved_table(page).filter(like="predicted"), some[2].counts.reshape(8, 4))
    page.get_by_role("button", name="The paper's map").click()
    assert "no published result" in verdict.inner_text()
    assert page.locator(".hsb-result .hsb-cell").count() == 0
    page.get_by_role("button", name="Highest").click()
    page.get_by_label("Maps by AHCA").press("ArrowLeft")
    assert "rank 2 of" in verdict.inner_text()
    page.locator(".hsb-dots > i").last.click(force=True)
    assert "rank 3 of" in verdict.inner_text()


def test_the_images_are_examples_that_landed_in_that_cell(published):
    result, sheet = published[-1], Sheet()
    tiles = playground._tiles(result.spec, sheet)
    monitor = monitor_set(result.spec)
    own, classes = np.array(sheet.add(monitor)), playground._classes(result.coupling)
    for entry, rows in enumerate(playground._landed(result)):
        digit, true, _ = np.unravel_index(entry, result.counts.shape)
        shown = [[tiles["digits"][digit][row], tiles["photographs"][classes[true]][row]] for row in rows]
        assert shown == own[monitor.cells * 4 + result.monitor_predictions == entry][: playground.EXAMPLES].tolist()


def test_it_counts_the_maps_as_the_study_does():
    assert len(list(studies.pairings("quick"))) == playground.POSSIBLE
