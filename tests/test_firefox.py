"""The front page, an explorer and the playground in Firefox. Playwright cannot drive a system's own Firefox."""

import json
import subprocess

import numpy as np
import pytest
import websocket
from conftest import free_port, listening, program, wait_for
from downloads import blue
from PIL import Image

import hsb_core as hsb

pytestmark = pytest.mark.xdist_group("book")


class Tab:
    """The least of WebDriver BiDi. `errors` collects what the pages throw."""

    def __init__(self, port):
        self.socket = websocket.create_connection(f"ws://127.0.0.1:{port}/session", 120, suppress_origin=True)
        self.errors = []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv()))["type"] == "event":
            self.errors += [answer["params"]["text"]] * (answer["params"]["level"] == "error")
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def value(self, code):
        target = {"context": self.context}
        done = self.send("script.evaluate", expression=f"JSON.stringify({code})", target=target, awaitPromise=False)
        assert done["type"] == "success", done
        return json.loads(done["result"].get("value", "null"))

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.innerText)")

    def click(self, selector):
        wait_for(lambda: self.texts(selector))
        self.value(f"document.querySelector({selector!r}).click()")


@pytest.fixture
def tab(tmp_path):
    path, port = program("firefox-esr"), free_port()
    preferences = {"network.dns.disabled": True, "browser.download.folderList": 2, "browser.download.dir": tmp_path}
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value, default=str)});\n" for name, value in preferences.items()
    )
    (tmp_path / "user.js").write_text("".join(lines))
    firefox = subprocess.Popen(
        [path, "--headless", "--no-remote", "--profile", tmp_path, f"--remote-debugging-port={port}"]
    )
    try:
        wait_for(lambda: listening(port))
        yield (opened := Tab(port))
        assert opened.errors == []
    finally:
        firefox.terminate()
        firefox.wait()


def test_the_front_page_its_explorer_and_the_playground(tab, book, tmp_path):
    tab.open((book / "_build/html/book/index.html").as_uri() + "?explorer.show=counts")
    wait_for(lambda: tab.texts(".hsb-live-verdict") == ["automobile", "truck"])
    tab.click('[aria-label="Digit: 2, example 4"]')
    tab.click('[data-entry="0-3-0"]')
    tab.open(tab.value("location.href"))
    wait_for(lambda: tab.texts(".hsb-live-verdict") == ["truck", "truck"])
    assert tab.texts(".hsb-cell") == list(map(str, hsb.stored("mnist-cifar")[0].counts.ravel()))
    assert "digit 1. True truck, predicted automobile" in tab.texts(".hsb-detail")[0]

    tab.open((book / "_build/html/notebooks/playground.html").as_uri())
    tab.click('[aria-label="digit 1 with cat"]')
    assert tab.texts(".hsb-verdict") == ["Pick one more class for digit 1."]
    tab.click('[aria-label="digit 1 with cat"]')
    assert "rank" in tab.texts(".hsb-verdict")[0]
    tab.click('[aria-label="Download this view as PNG"]')
    picture = tmp_path / "pairing.png"
    wait_for(lambda: picture.exists() and picture.read_bytes().endswith(b"IEND\xaeB`\x82"))
    assert blue(np.asarray(Image.open(picture))) > 10_000
