"""The editor and the explorer in a real JupyterLab, on loopback."""

import re
import subprocess

import nbformat
import pytest
from conftest import ROOT, TINY, free_port, listening, wait_for, write_notebook
from playwright.sync_api import expect

import hsb_core as hsb

OVERRIDES = TINY | {"epochs": 60}
expect.set_options(timeout=90_000)


def command(page, name):
    page.evaluate("name => void jupyterapp.commands.execute(name)", name)


def wait_for_kernel(page):
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'")


@pytest.fixture
def lab(browser, tmp_path, monkeypatch):
    """Opens a notebook of the test's folder."""
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    port = free_port()
    options = [f"--port={port}", "--ip=127.0.0.1", "--IdentityProvider.token=test", "--no-browser", "--allow-root"]
    offline = [
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    server = subprocess.Popen(["jupyter-lab", *options, *offline, "--expose-app-in-browser"], cwd=tmp_path)
    page = browser.new_page(viewport={"width": 1300, "height": 3200}, permissions=["clipboard-read", "clipboard-write"])
    page.set_default_timeout(90_000)
    page.on("dialog", lambda dialog: dialog.accept())  # "leave this page?"

    def open_notebook(name):
        wait_for(lambda: listening(port))
        page.goto(f"http://127.0.0.1:{port}/lab/tree/{name}?token=test")
        wait_for_kernel(page)
        return page

    yield open_notebook
    page.close()
    server.terminate()
    server.wait()


def build_a_map(editor):
    train = editor.get_by_role("button", name="Train")
    editor.get_by_label("mnist 7 with cifar10 cat").click()
    expect(editor.get_by_role("alert")).to_contain_text("'cat' is listed twice")
    expect(train).to_be_disabled()
    editor.get_by_label("mnist 1 with cifar10 cat").click()
    for key in ("ArrowDown",) * 6 + ("ArrowRight",) * 5 + ("Space",):
        editor.page.keyboard.press(key)
    expect(editor.locator(".hsb-leaves")).to_contain_text("7 + ship")
    editor.get_by_label("Folder").fill("nowhere")
    editor.get_by_label("Folder").press("Enter")
    expect(editor.get_by_role("status")).to_contain_text("There is no folder")
    editor.get_by_label("Map", exact=True).select_option("patch-mnist")
    expect(editor.locator(".hsb-leaves")).to_contain_text("upper-left + 1")
    editor.get_by_role("button", name="Undo").click()
    expect(editor.locator(".hsb-leaves")).to_contain_text("7 + ship")


def test_the_editor_trains_the_map_and_shows_no_old_state_as_current(lab, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/playground.ipynb", 4)
    notebook.cells[1].source += f"\noverrides = {OVERRIDES}"
    nbformat.write(notebook, tmp_path / "playground.ipynb")
    page = lab("playground.ipynb")
    command(page, "notebook:run-all-cells")
    editor = page.locator(".hsb-editor")
    train, status = editor.get_by_role("button", name="Train"), editor.locator(".hsb-status")
    network, earlier = editor.get_by_label("Network", exact=True), editor.locator(".hsb-earlier")
    build_a_map(editor)
    expect(page.locator(".hsb-editor-picture")).to_be_hidden()

    train.click()
    expect(status).to_contain_text("Step")
    editor.get_by_role("button", name="Stop").click()
    expect(status).to_contain_text("Stopped")
    train.click()
    expect(status).to_have_text("Trained.")
    editor.get_by_role("button", name="Copy as YAML").click()
    (tmp_path / "map.yml").write_text(page.evaluate("navigator.clipboard.readText()"))
    result = hsb.run(tmp_path / "map.yml")
    assert (result.origin, result.spec.overrides) == ("loaded", OVERRIDES)
    assert result.coupling.tree == {"1": ["automobile"], "2": ["dog", "truck"], "7": ["cat", "ship"]}
    editor.get_by_label("Show", exact=True).select_option("counts")
    assert editor.locator(".hsb-result .hsb-cell").all_inner_texts() == list(map(str, result.counts.ravel()))
    editor.get_by_label("Training step").press("ArrowLeft")
    expect(editor.locator(".hsb-result output")).to_contain_text("step")

    expect(earlier).to_be_hidden()
    network.press("m")  # JupyterLab's key for turning a cell into Markdown
    expect(network).to_have_value("mlp")
    expect(status).to_contain_text("quick profile")
    command(page, "docmanager:save")
    wait_for(lambda: "hsb-editor-picture" in (tmp_path / "playground.ipynb").read_text(encoding="utf-8"))
    page.reload()
    expect(earlier).to_be_visible()
    expect(network).to_have_value("mlp")
    earlier.get_by_role("button").click()
    expect(status).to_have_text("Trained.")
    editor.get_by_label("mnist 9 with cifar10 frog").click()
    expect(earlier).to_be_visible()

    train.click()
    expect(status).to_contain_text("Step")
    page.evaluate("void jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(editor.get_by_role("alert")).to_contain_text("lost its kernel")
    expect(editor.get_by_label("mnist 9 with cifar10 frog")).to_be_disabled()
    expect(editor.get_by_role("progressbar")).to_be_hidden()
    wait_for_kernel(page)
    page.reload()
    expect(page.locator(".hsb-playground .hsb-verdict")).to_contain_text("AHCA")
    expect(page.locator(".hsb-editor-picture img")).to_be_visible()
    expect(page.get_by_text("model not found")).to_be_attached()
    expect(page.get_by_text("model not found")).to_be_hidden()


def test_papermills_output_shows_untrusted_trusted_and_through_nbconvert(lab, tmp_path):
    code = """import hsb_core as hsb
display(hsb.ConfusionExplorer(hsb.run("mnist-cifar", profile="standard")), hsb.CouplingEditor())"""
    write_notebook(tmp_path / "in.ipynb", code)
    subprocess.run(["papermill", "in.ipynb", "out.ipynb"], cwd=tmp_path, check=True)
    page = lab("out.ipynb")
    expect(page.get_by_alt_text(re.compile("^Confusion matrices"))).to_have_js_property("naturalWidth", 1140)
    expect(page.get_by_text("To make it live, choose Trust Notebook")).to_be_visible()
    expect(page.get_by_alt_text(re.compile("^Examples"))).to_be_visible()
    assert page.locator(".hsb-cell").count() == 0

    command(page, "notebook:trust")
    page.get_by_role("dialog").get_by_role("button", name="Trust").click()
    page.locator('.hsb-static [data-entry="0-0-0"]').click()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".hsb-static .hsb-detail")).to_contain_text("True cat, predicted automobile")
    expect(page.locator(".hsb-editor").get_by_role("alert")).to_contain_text("lost its kernel")
    page.set_viewport_size({"width": 1300, "height": 560})
    expect(page.locator(".hsb-static .hsb-detail")).to_be_in_viewport(ratio=1)
    assert "explorer" not in page.url

    subprocess.run(["jupyter-nbconvert", "--to", "html", "out.ipynb"], cwd=tmp_path, check=True)
    exported = page.context.browser.new_page(offline=True)  # nbconvert's own scripts are on the web
    exported.goto((tmp_path / "out.html").as_uri())
    expect(exported.locator(".hsb-cell")).to_have_count(32)
    expect(exported.locator(".hsb-editor-picture img")).to_be_visible()
    exported.close()
