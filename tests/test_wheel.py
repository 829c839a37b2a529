"""The wheel works by itself, away from the checkout."""

import json
import subprocess
import sys
import zipfile

from conftest import ROOT, TINY, sets

from hsb_book.build import sources


def test_the_wheel_holds_all_that_it_needs_and_never_writes_to_itself(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    installed = tmp_path / "site é"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.chdir(tmp_path)
    before = {path: path.stat().st_mtime_ns for path in installed.rglob("*")}

    def hsb(*words):
        return subprocess.run(["hsb", *words], check=True, stdout=subprocess.PIPE, text=True).stdout

    assert json.loads(hsb("run", "mnist-cifar", "--profile", "standard", "--json"))["path"].startswith(str(installed))
    assert json.loads(hsb("run", "mnist-cifar", *sets(TINY), "--json"))["origin"] == "trained"
    assert "NO RESULT" not in hsb("claims")
    hsb("init", "mon livre")
    wanted, copied = map(sources.source_files, (ROOT, tmp_path / "mon livre"))
    assert not (tmp_path / "mon livre/book/hsb_book").exists()
    located = subprocess.check_output([sys.executable, "-c", "import hsb_book; print(hsb_book.__file__)"], text=True)
    assert located.startswith(str(installed))
    assert [file.read_bytes() for file in copied] == [file.read_bytes() for file in wanted]
    assert {path: path.stat().st_mtime_ns for path in installed.rglob("*")} == before
