"""A small book, built by `hsb init` and `hsb book` with the real configuration, and read in Chromium."""

import subprocess

import pandas as pd
import pytest
from conftest import start_book, write_notebook
from PIL import Image

from hsb_book import phone
from hsb_core.cli import main

pytestmark = pytest.mark.xdist_group("book")  # one worker, so that the book is built once
PHONE = {"width": 390, "height": 800}


def test_a_page_shows_its_experiment_and_links_each_term_once(visit):
    page = visit("notebooks/fig6")
    assert page.locator(".cell_input:visible", has_text="hsb.Coupling(").count() == 1
    assert page.locator(".cell_input:visible", has_text="hsb.Page(").count() == 0
    terms = [text.lower() for text in page.locator("a.hsb-term").all_inner_texts()]
    assert {"ahca", "pcs", "gate", "cue", "profile"} <= set(terms)
    assert len(terms) == len(set(terms))
    page.locator("a.hsb-term", has_text="AHCA").click()
    assert "Average hierarchical" in page.locator(":target").inner_text()


def download(page, name):
    with page.expect_download() as event:
        page.get_by_label(f"Download {name}").click()
    assert event.value.suggested_filename == name
    return event.value.path()


def test_figures_and_tables_download_over_file(visit):
    page = visit("notebooks/fig6")
    shown = page.locator(".hsb-picture img").first.evaluate("image => image.naturalWidth")
    for _ in range(2):  # the first click loads the picture
        assert Image.open(download(page, "fig6-figure-1.png")).width == shown
    numbers = pd.read_csv(download(page, "fig6-figure-1.csv"))
    assert numbers.query("level == 'cifar10'")["class"].tolist() == ["automobile", "cat"]
    table = pd.read_csv(download(page, "fig6-table-1.csv"), dtype=str)
    cells = page.locator(".hsb-table tbody tr").first.locator("td").all_inner_texts()
    assert table.iloc[0].tolist()[:-1] == [text.replace("\N{NBSP}", " ") for text in cells]
    assert "profile" in table["note"][0]


def test_on_a_phone_plots_keep_the_size_of_their_text_and_tables_fit(visit):
    page = visit("notebooks/slabs_fig3", viewport=PHONE)
    widths = page.locator(".hsb-picture img").evaluate_all("all => all.map(i => [i.naturalWidth, i.clientWidth])")
    assert len(widths) >= 2
    assert all(shown / (dots / phone.DPI) > 90 for dots, shown in widths)  # pixels an inch; a wide page has 100
    assert page.locator(".hsb-table").evaluate_all("all => all.every(t => t.scrollWidth <= t.clientWidth + 1)")
    assert page.locator('td[data-heading="S"]').count() >= 10
    page.set_viewport_size({"width": 1280, "height": 800})
    page.locator(".hsb-cards").first.wait_for(state="detached")


def test_on_a_phone_no_flag_breaks_in_two(visit):
    lines = visit("book/commands", viewport=PHONE).evaluate(
        r"""() => {
        const walker = document.createTreeWalker(document.querySelector("article"), NodeFilter.SHOW_TEXT), lines = [];
        while (walker.nextNode()) for (const flag of walker.currentNode.data.matchAll(/--[\w-]+/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, flag.index);
            range.setEnd(walker.currentNode, flag.index + flag[0].length);
            lines.push(range.getClientRects().length);
        }
        return lines; }"""
    )
    assert len(lines) > 40
    assert set(lines) == {1}


def test_a_dark_page_prints_in_light_with_its_title_and_without_menus(visit):
    page = visit("notebooks/fig6", color_scheme="dark")
    page.evaluate("addEventListener('beforeprint', () => window.printed = document.documentElement.dataset.theme)")
    page.pdf()
    assert page.evaluate("[printed, document.documentElement.dataset.theme]") == ["light", "dark"]
    page.emulate_media(media="print")
    assert page.locator("h1:visible").count() == 1
    assert page.locator(".hsb-download, .bd-sidebar-primary, .copybtn").locator("visible=true").count() == 0


def test_the_command_copies_whole(visit):
    page = visit("notebooks/fig6", viewport=PHONE)
    page.evaluate("addEventListener('copy', () => window.copied = document.activeElement.value)")
    page.locator(".hsb-command .copybtn").click()
    assert page.evaluate("copied").startswith("papermill notebooks/fig6.ipynb out.ipynb -p model resnet18 -p profile ")


def test_search_stays_in_sight_and_finds_the_api_first(visit):
    page = visit("book/api", viewport={"width": 1280, "height": 400})
    page.locator(".bd-sidebar-primary").evaluate("bar => bar.scrollTop = bar.scrollHeight")
    assert page.locator(".bd-sidebar-primary .search-button-field").bounding_box()["y"] >= 0
    for query in ("hsb.run", "overrides"):
        page.goto(page.url.split("/html/")[0] + f"/html/search.html?q={query}")
        assert page.locator("ul.search li > a").first.inner_text().startswith("Python API")


def test_an_unchanged_book_is_not_built_again(book):
    files = [*book.glob("_build/executed/**/*.ipynb"), book / "_build/html/book/index.html"]
    times = [path.stat().st_mtime_ns for path in files]
    assert main(["book", str(book)]) == 0
    assert [path.stat().st_mtime_ns for path in files] == times


def test_the_build_fails_on_failures_warnings_and_missing_figures(tmp_path, capsys):
    root = start_book(tmp_path / "book", "a", "b", "c")
    write_notebook(root / "a.ipynb", "1 / 0")
    write_notebook(root / "b.ipynb", "import warnings; warnings.warn('careful')")
    write_notebook(root / "c.ipynb", "print('no picture')", "figure")
    assert main(["book", str(root)]) == 2
    error = capsys.readouterr().err
    assert all(part in error for part in ("a.ipynb: ZeroDivisionError", "b.ipynb: cell 2 warned", "shows none"))
    plain = subprocess.run(["jupyter-book", "build", root], capture_output=True, text=True)
    assert plain.returncode
    assert "has not been executed" in plain.stderr
    for name in "abc":
        (root / f"{name}.ipynb").unlink()
        (root / f"{name}.md").write_text("# A page\n\n{ref}`nowhere`\n")
    for _ in range(2):  # a second build must not forget the warning
        assert main(["book", str(root)]) == 2
        assert "nowhere" in capsys.readouterr().err


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "_toc.yml").write_text("mine")
    assert main(["init", str(tmp_path)]) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert "nothing is overwritten" in capsys.readouterr().err
