"""The editor's Python side, and progress in a notebook. tests/test_lab.py uses the editor in JupyterLab."""

import json
import shlex
import shutil
import subprocess

import nbformat
from conftest import TINY, wait_for, write_folder, write_notebook

import hsb_core as hsb
from hsb_core.cli import main


def press(editor, action, **details):
    editor._command(None, {"action": action, **details}, None)


def test_the_yaml_and_its_command_are_the_run_that_was_trained(tmp_path, monkeypatch, capsys):
    start = hsb.Coupling(["patch", "mnist"], {0: [1, 2], 3: [7]}, layout="stacked", epochs=9)
    editor = hsb.CouplingEditor(start, seed=4, overrides=TINY | {"lr": 1e-5})
    editor.network = "mlp"
    press(editor, "folder", path=f' "{write_folder(tmp_path / "my pictures", {"no": 5, "010": 5})}" ')
    assert "Click cells" in editor.preview["error"]
    editor.draft = editor.draft | {"links": [[["upper-left", "no"], ["lower-left", "010"]]]}
    press(editor, "train")
    editor._thread.join()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/map.yml").write_text(editor.preview["yaml"], encoding="utf-8")
    assert main([*shlex.split(editor.preview["yaml"].splitlines()[-1])[2:], "--json"]) == 0
    again = json.loads(capsys.readouterr().out)
    assert (again["origin"], again["path"], again["model"]) == ("loaded", str(editor.result.path), "mlp")


def test_a_moved_folder_is_named_in_place_of_its_examples(tmp_path):
    root = write_folder(tmp_path / "mine", {"a": 5, "b": 5})
    editor = hsb.CouplingEditor(hsb.Coupling(["patch", root], {0: "a", 1: "b"}), overrides=TINY)
    shutil.move(root, tmp_path / "moved")
    press(editor, "train")
    assert ("examples" in editor.preview, editor.status) == (False, {})
    assert f"There is no folder {root}" in editor.preview["error"]


def test_a_new_editor_stops_the_run_of_the_one_that_it_replaces():
    first = hsb.CouplingEditor(model="mlp", overrides=TINY | {"epochs": 100_000})
    press(first, "train")
    wait_for(lambda: "Step" in first.status["text"])
    hsb.CouplingEditor()
    wait_for(lambda: "Stopped" in first.status["text"])


def test_progress_reaches_the_terminal_and_is_one_plain_line_in_the_notebook(tmp_path, monkeypatch):
    monkeypatch.delenv(
        "PYTEST_CURRENT_TEST"
    )  # with it, the kernel does not watch the process's stderr as it usually does
    code = """from hsb_core.environment import bar, say
with bar(3, "Counting", "step") as progress:
    progress.delay = progress.mininterval = 0
    for _ in range(3):
        progress.update()
        say("A message.")"""
    write_notebook(tmp_path / "in.ipynb", code)
    done = subprocess.run(["papermill", "in.ipynb", "out.ipynb"], cwd=tmp_path, capture_output=True, check=True)
    assert (done.stderr.count(b"A message."), b"3/3" in done.stderr, done.stdout) == (3, True, b"")
    line, *messages = nbformat.read(tmp_path / "out.ipynb", 4).cells[-1].outputs
    assert line.data["text/plain"].startswith("Counting: 100%")
    assert ({m.name for m in messages}, "".join(m.text for m in messages)) == ({"stdout"}, "A message.\n" * 3)
