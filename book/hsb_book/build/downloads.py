"""Puts download links under a notebook's plots and tables, and gives each plot its picture for phones."""

import base64
import hashlib
import html
from collections import Counter
from pathlib import Path
from typing import Any

from hsb_core.writing import replacing, writable_folder


def _link(file: str, address: str) -> str:
    return f'<a download="{file}" aria-label="Download {file}" href="{address}">{Path(file).suffix[1:].upper()}</a>'


def _csv(text: str) -> str:
    marked = text.encode("utf-8-sig")  # without the mark, Excel garbles ±
    return f"data:text/csv;base64,{base64.b64encode(marked).decode()}"


def _image(png: str, page: str, site: Path, as_script: bool = False) -> str:
    """Write a picture into the site, and return its address from `page`. book.js says what the script is for."""
    content = base64.b64decode(png)
    name = f"{hashlib.sha256(content).hexdigest()[:16]}.png"
    script = f'document.currentScript.picture = "data:image/png;base64,{png.strip()}";'
    for file_name, written in ({name: content} | ({f"{name}.js": script.encode()} if as_script else {})).items():
        with replacing(writable_folder(site / "_images", "check the folder's permissions") / file_name) as file:
            file.write(written)
    return f"{'../' * page.count('/')}_images/{name}"


def _picture(metadata: dict[str, Any], wide: str, narrow: str | None) -> str:
    shown = metadata.get("image/png", {})
    source = f'<source media="screen and (width < 600px)" srcset="{narrow}">' if narrow else ""
    alt, width = html.escape(shown.get("alt", "")), f' width="{shown["width"]}"' if "width" in shown else ""
    return f'<picture class="hsb-picture">{source}<img alt="{alt}"{width} src="{wide}"></picture>'


def add_to(notebook: dict[str, Any], page: str, site: Path) -> None:
    """Rewrite the outputs of an executed notebook. A widget has both a picture and HTML, and its own downloads."""
    seen: Counter[str] = Counter()
    for output in (output for cell in notebook["cells"] for output in cell.get("outputs", [])):
        data, metadata = output.get("data", {}), output.get("metadata", {})
        files = {"csv": _csv("".join(data["text/csv"]))} if "text/csv" in data else {}
        if "image/png" in data and "text/html" not in data:
            files = {"png": _image(data["image/png"], page, site, as_script=True), **files}
            narrow = metadata.get("hsb_narrow")
            kind, body = "figure", _picture(metadata, files["png"], narrow and _image(narrow, page, site))
        elif files and "image/png" not in data:
            kind, body = "table", "".join(data["text/html"])
        else:
            continue
        seen[kind] += 1
        stem = html.escape(f"{Path(page).name}-{kind}-{seen[kind]}")
        links = " ".join(_link(f"{stem}.{extension}", address) for extension, address in files.items())
        block = f'<div class="hsb-{kind}-block">{body}<p class="hsb-download">Download {links}</p></div>'
        output.update(data={"text/html": block}, metadata={})
