"""Full disks, small limits, closed pipes and odd consoles lose nothing and give no traceback."""

import os
import resource
import subprocess
import warnings

import matplotlib.text
import numpy as np
import pandas as pd
import pytest
from conftest import TINY, contents, sets
from matplotlib import font_manager
from matplotlib.figure import Figure

import hsb_core as hsb
from hsb_core import writing
from hsb_core.cli import main
from hsb_core.runs import checkpoints


def limited(limit, value, *words):
    def set_limit():
        resource.setrlimit(limit, (value, value))

    return subprocess.run(["hsb", *words], preexec_fn=set_limit, capture_output=True, text=True)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "old.csv").write_text("kept")
    with pytest.raises(hsb.HSBError, match="No space left"), writing.replacing(tmp_path / "old.csv") as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert contents(tmp_path) == {tmp_path / "old.csv": b"kept"}


def test_a_write_goes_through_a_link_and_keeps_the_files_permissions(tmp_path):
    (tmp_path / "real.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    hsb.to_csv(pd.DataFrame({"é": [1]}), tmp_path / "link.csv")
    assert (tmp_path / "real.csv").read_text(encoding="utf-8").split() == ["é", "1"]
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600


def test_a_run_survives_a_disk_too_full_for_checkpoints_and_weights(home, monkeypatch):
    monkeypatch.setattr(checkpoints, "MIN_INTERVAL", 0)
    expected = hsb.run("mnist-cifar", overrides=TINY)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setenv("HSB_HOME", str(home / "full"))
    monkeypatch.setenv("HSB_QUIET", "1")
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        result = hsb.run("mnist-cifar", overrides=TINY)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert np.array_equal(result.counts, expected.counts)
    assert [path for path, content in contents(home / "full").items() if content] == [result.path]


def test_the_memory_guard_knows_the_processs_own_limit():
    done = limited(resource.RLIMIT_AS, 3 << 30, "run", "mnist-cifar", "--set", "train_per_class=200000")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "needs about 3.3 GB of memory" in done.stderr


@pytest.mark.parametrize("outputs", ["--csv mine.yml", "--csv a.csv --summary ./a.csv", "--summary link.yml"])
def test_an_output_never_replaces_an_input_or_another_output(outputs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yml").write_text("levels: [mnist]\ntree: [1, 2]\n")
    (tmp_path / "link.yml").symlink_to("mine.yml")
    before = contents(tmp_path)
    assert main(["sweep", "mine.yml", *outputs.split()]) == 2
    assert "choose another name" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_no_flipped_bit_gives_a_traceback_or_other_counts(tmp_path):
    result = hsb.run("mnist-cifar", "mlp", overrides=TINY)
    content, refused = result.path.read_bytes(), 0
    for position in range(0, len(content), 3):
        damaged = bytearray(content)
        damaged[position] ^= 1 << position % 8
        (tmp_path / "damaged.npz").write_bytes(damaged)
        try:
            assert np.array_equal(hsb.load(tmp_path / "damaged.npz").counts, result.counts)
        except hsb.HSBError:
            refused += 1
    assert refused > len(content) / 6


def test_a_closed_pipe_and_an_ascii_console():
    reader = subprocess.Popen(["hsb", "claims"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    reader.stdout.close()
    assert reader.stderr.read() == b""
    reader.stderr.close()
    reader.wait()
    printed = subprocess.check_output(["hsb", "claims"], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"Errors are semantic" in printed


@pytest.mark.parametrize(("name", "text"), [("_toc.yml", "root: a\n\tchapters: ["), ("_build/executed/a.json", "")])
def test_a_damaged_book_is_named(name, text, tmp_path, capsys):
    (tmp_path / "_build/executed").mkdir(parents=True)
    files = {"_toc.yml": "root: a", "a.ipynb": "", "_build/executed/a.ipynb": ""} | {name: text}
    for file, content in files.items():
        (tmp_path / file).write_text(content)
    assert main(["book", str(tmp_path)]) == 2
    assert ("_toc.yml, line 2" if text else "a.ipynb") in capsys.readouterr().err


def test_a_name_in_another_script_is_drawn_or_warned_of(tmp_path):
    level = hsb.from_arrays(np.zeros((2, 8, 8)), ["猫", "犬"])
    plot = hsb.plots.confusion(hsb.score(hsb.Coupling([level], ["猫", "犬"]), np.eye(2)))
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        plot.save(tmp_path / "figure.png")
    label = next(text for text in plot.figure.findobj(matplotlib.text.Text) if text.get_text() == "猫")
    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in label.get_fontfamily()[1:]]
    assert any(font.get_char_index(ord("猫")) for font in fonts) != bool(warned)


def test_a_page_saves_every_run_of_an_explorer_and_any_figure(tmp_path):
    results = [hsb.run("mnist-cifar", "mlp", seed=seed, overrides=TINY) for seed in (0, 1)]
    figure = Figure()
    page = hsb.Page("page", save=str(tmp_path / "out"))
    page.show("runs", hsb.ConfusionExplorer(results, hsb.score("mnist-cifar", results[0].counts)))
    page.show("mine", figure.subplots(), figure, pd.DataFrame({"a": [1]}), "text")
    counts = pd.read_csv(tmp_path / "out/page-runs-counts.csv")
    assert counts["model"].tolist() == ["mlp"] * 16 + ["given counts 3"] * 8
    assert np.array_equal(counts.query("seed == 1").filter(like="predicted"), results[1].counts.reshape(8, 4))
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert len([name for name in names if name.startswith("page-runs") and name.endswith(".pdf")]) == 3
    assert {"page-mine.png", "page-mine-2.png", "page-mine.csv"} <= names


def test_too_many_labels_for_the_explorer_give_its_picture():
    level = hsb.from_arrays(np.zeros((100, 8, 8)), range(100))
    coupling = hsb.Coupling(["mnist", level], {digit: range(10 * digit, 10 * digit + 10) for digit in range(10)})
    shown, _ = hsb.ConfusionExplorer(hsb.score(coupling, np.ones((10, 100, 100))))._repr_mimebundle_()
    assert set(shown) == {"image/png", "text/csv", "text/plain"}


def test_a_summary_reads_a_sweeps_own_csv(tmp_path, capsys):
    files = ["--csv", str(tmp_path / "runs.csv"), "--summary", str(tmp_path / "summary.csv")]
    main(["sweep", "lms5", "--seeds", "0-1", *sets({"n": 200, "max_steps": 5, "lr": "1e30,0.1"}), *files])
    for table in (tmp_path / "runs.csv", pd.read_csv(tmp_path / "runs.csv")):
        pd.testing.assert_frame_equal(hsb.summarize(table), pd.read_csv(tmp_path / "summary.csv"))
