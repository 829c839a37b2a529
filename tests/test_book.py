"""A small book, built by `hsb init` and `hsb book` with the real configuration, and read in Chromium."""

import subprocess

import pytest
from conftest import start_book, write_notebook

from hsb_core.cli import main

pytestmark = pytest.mark.xdist_group("book")  # one worker, so that the book is built once


def test_a_page_shows_its_experiment_and_links_each_term_once(visit):
    page = visit("notebooks/fig6")
    assert page.locator(".cell_input:visible", has_text="hsb.Coupling(").count() == 1
    assert page.locator(".cell_input:visible", has_text="hsb.Page(").count() == 0
    terms = [text.lower() for text in page.locator("a.hsb-term").all_inner_texts()]
    assert {"ahca", "pcs", "gate", "cue", "profile"} <= set(terms)
    assert len(terms) == len(set(terms))
    page.locator("a.hsb-term", has_text="AHCA").click()
    assert "Average hierarchical" in page.locator(":target").inner_text()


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
