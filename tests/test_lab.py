"""The playground in a real JupyterLab, on loopback."""

import socket
import subprocess

import nbformat
import pytest
from conftest import ROOT, TINY, free_port, wait_for
from playwright.sync_api import expect

import hsb_core as hsb


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def lab(browser, tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "notebooks/playground.ipynb", 4)
    notebook.cells[1].source += f"\noverrides = {TINY | {'epochs': 60}}"
    nbformat.write(notebook, tmp_path / "playground.ipynb")
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    port = free_port()
    options = [f"--port={port}", "--ip=127.0.0.1", "--IdentityProvider.token=test", "--no-browser", "--allow-root"]
    offline = [
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    server = subprocess.Popen(["jupyter-lab", *options, *offline, "--expose-app-in-browser"], cwd=tmp_path)
    try:
        wait_for(lambda: listening(port))
        page = browser.new_page(
            viewport={"width": 1300, "height": 2400}, permissions=["clipboard-read", "clipboard-write"]
        )
        page.set_default_timeout(90_000)
        page.goto(f"http://127.0.0.1:{port}/lab/tree/playground.ipynb?token=test")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        yield page
        page.close()
    finally:
        server.terminate()
        server.wait()


def test_toggle_train_and_get_a_result_for_that_coupling(lab):
    editor, slow = lab.locator(".hsb-editor"), {"timeout": 90_000}
    train, status = editor.get_by_role("button", name="Train"), editor.locator(".hsb-status")
    editor.get_by_label("mnist 7 with cifar10 cat").click()
    expect(editor.get_by_role("alert")).to_contain_text("'cat' is listed twice", **slow)
    expect(train).to_be_disabled()
    editor.get_by_label("mnist 1 with cifar10 cat").click()
    editor.get_by_label("mnist 7 with cifar10 ship").click()
    expect(editor.locator(".hsb-leaves")).to_contain_text("7 + ship", **slow)
    editor.get_by_role("button", name="Copy as YAML").click()
    expect(editor.get_by_role("button", name="Copied")).to_be_visible()
    copied = lab.evaluate("navigator.clipboard.readText()")
    assert copied == "levels: [mnist, cifar10]\ntree:\n  1: [automobile]\n  2: [dog, truck]\n  7: [cat, ship]\n"

    train.click()
    expect(status).to_contain_text("Step", **slow)
    editor.get_by_role("button", name="Stop").click()
    expect(status).to_contain_text("Stopped", **slow)
    train.click()
    expect(status).to_have_text("Trained.", **slow)
    coupling = hsb.Coupling(["mnist", "cifar10"], {1: ["automobile"], 2: ["dog", "truck"], 7: ["cat", "ship"]})
    result = hsb.run(coupling, overrides=TINY | {"epochs": 60})
    assert result.origin == "loaded"
    editor.get_by_label("Show", exact=True).select_option("counts")
    assert editor.locator(".hsb-result .hsb-cell").all_inner_texts() == list(map(str, result.counts.ravel()))
