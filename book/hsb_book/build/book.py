"""Builds the book: papermill runs the notebooks that changed, then Jupyter Book compiles everything."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import as_completed
from pathlib import Path

import loky
from traitlets.config import Config

from hsb_book.build import sources
from hsb_core.environment import bar, say, thread_limits
from hsb_core.errors import HSBError
from hsb_core.settings import Count, coerce
from hsb_core.writing import replacing, writable_folder


def _execute(root: Path, notebook: Path) -> str:
    """Run one notebook, and return what is wrong with it, if anything."""
    import papermill

    from hsb_book.build import page_parameters

    copy = sources.executed(root, notebook)
    try:
        writable_folder(copy.parent, "check the folder's permissions")
        copy.with_suffix(".json").unlink(missing_ok=True)
        with tempfile.TemporaryDirectory() as sockets:  # kernels that start together would race for TCP ports
            transport = {"transport": "ipc", "ip": f"{sockets}/kernel"} if os.name == "posix" else {}
            options = {"progress_bar": False, "request_save_on_cell_execute": False, "store_widget_state": False}
            config = Config(KernelManager=transport, NotebookClient={"extra_arguments": ["--log-level=CRITICAL"]})
            values = page_parameters.of(notebook)
            cells = papermill.execute_notebook(
                notebook, copy, values, cwd=notebook.parent, config=config, **options
            ).cells
    except papermill.PapermillExecutionError as error:
        return f"{error.ename}: {error.evalue}"
    except Exception as error:  # a dead kernel, or a file that is no notebook
        return f"{type(error).__name__}: {error}"
    used = []
    for number, cell in enumerate(cells, start=1):
        outputs = cell.get("outputs", [])
        if warnings := [output.text for output in outputs if output.get("name") == "stderr"]:
            return f"cell {number} warned: {warnings[0].strip()}"
        if "figure" in cell.metadata.get("tags", []) and not any("image/png" in o.get("data", {}) for o in outputs):
            return f"cell {number} is tagged `figure` but shows none"
        used += [path for output in outputs for path in output.get("metadata", {}).get("hsb_results", [])]
    sources.mark_current(root, notebook, used)
    return ""


def _execute_all(root: Path, notebooks: list[Path], workers: int) -> None:
    limits = {} if os.environ.get("OMP_NUM_THREADS") else thread_limits(max(1, loky.cpu_count() // workers))
    env = limits | {"HSB_BOOK": "1", "HSB_QUIET": "1"}
    pool, problems = loky.ProcessPoolExecutor(workers, env=env), []
    try:
        futures = {pool.submit(_execute, root, notebook): notebook for notebook in notebooks}
        with bar(len(futures), "Running notebooks", "notebook", slow=True) as progress:
            for future in as_completed(futures):
                problems += [f"{futures[future].relative_to(root)}: {future.result()}"] if future.result() else []
                progress.update()
    finally:
        pool.shutdown(kill_workers=True)
    if problems:
        raise HSBError("\n  ".join(["The book was not built; mend these notebooks:", *sorted(problems)]))


def build(root: Path, workers: int | None = None) -> Path:
    """Build the book in `root`, and return its front page. Any warning or failed notebook is an error."""
    pages, workers = sources.pages(root), coerce(workers, Count | None, "--workers") or loky.cpu_count()
    notebooks = [page for page in pages if page.suffix == ".ipynb"]
    if stale := [notebook for notebook in notebooks if not sources.is_current(root, notebook)]:
        _execute_all(root, stale, min(workers, len(stale)))
    inputs = [*pages, *sources.source_files(root)]
    state = sources.package_fingerprint() + sources.fingerprint(inputs + [sources.executed(root, n) for n in notebooks])
    front, built = root / "_build/html/index.html", root / "_build/built.txt"
    if front.exists() and built.exists() and built.read_bytes() == state.encode():
        return front
    say("Compiling the book.")
    built.unlink(missing_ok=True)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", str(root)]
    done = subprocess.run([*command, "--all", "-W", "-n", "--keep-going", "-q"], capture_output=True, text=True)
    if done.returncode:
        raise HSBError(f"Jupyter Book failed; mend what it names:\n{done.stderr.split('Traceback')[0] or done.stderr}")
    with replacing(built) as file:
        file.write(state.encode())
    return front
