"""A real pretrained network, which these tests download once, and a local stand-in for the hub."""

import http.server
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import hsb_core as hsb
from hsb_core.runs.images import ImageSpec
from hsb_core.sweeps.plan import plan
from hsb_core.training.pretrained import Backbone

MODEL = "hf:timm/resnet18.a1_in1k"
FEW = {"train_per_class": 4, "test_per_cell": 1, "epochs": 3, "batch_size": 8, "precision": "fp32"}
pytestmark = pytest.mark.xdist_group("pretrained")


def original():
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()


def test_a_frozen_network_sees_each_image_once_and_is_the_published_network(monkeypatch):
    seen, forward = [], Backbone.forward
    monkeypatch.setattr(Backbone, "forward", lambda self, x: (seen.append(len(x)), forward(self, x))[1])
    result = hsb.run("mnist-cifar", MODEL, overrides=FEW | {"freeze": True})
    assert sum(size for size in seen if size > 1) == 16 + 8
    assert result.loss[-1] < result.loss[0]
    assert len(result.provenance["model_revision"]) == 40

    network, test = hsb.load(result.path).model(), result.spec.builder().test()
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    images = torch.tensor(test.images)
    with torch.no_grad():
        expected = network.body.head(original()(F.interpolate((images / 255 - mean) / std, 224, mode="bilinear")))
        torch.testing.assert_close(network(images), expected, atol=1e-3, rtol=0)
    np.testing.assert_array_equal(test.count(expected.argmax(1)), result.counts)


def test_fine_tuning_moves_the_weights_and_the_batch_norm_statistics():
    result = hsb.run("mnist-cifar", MODEL, overrides=FEW | {"epochs": 1, "train_per_class": 1})
    tuned, before = result.model().body.backbone.model.timm_model, original()
    assert 0 < (tuned.conv1.weight - before.conv1.weight).abs().max() < 1e-3
    assert not torch.equal(tuned.bn1.running_mean, before.bn1.running_mean)


def test_a_quiet_run_says_nothing_while_it_downloads_and_loads(tmp_path):
    code = f"from hsb_core.training.pretrained import download; download({MODEL.removeprefix('hf:')!r})"
    env = os.environ | {"HSB_QUIET": "1", "HF_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=True)
    assert "%|" not in done.stderr


def test_own_pictures_reach_a_pretrained_network_with_their_detail():
    pictures = np.random.default_rng(0).integers(0, 256, (20, 3, 112, 112), np.uint8)
    own = hsb.from_arrays(pictures, ["a", "b", "c", "d"] * 5)
    small, large = plan(hsb.Coupling(["mnist", own], {1: ["a", "b"], 2: ["c", "d"]}), models=["mlp", MODEL])
    assert small.spec.recipe.image_size == 32
    image, _ = large.spec.builder().train()[0]
    assert image.shape == (3, 224, 224)
    assert any(np.array_equal(image[:, :112, 112:], picture) for picture in pictures)
    assert ImageSpec.make("mnist-cifar", MODEL).recipe.image_size == 32


def test_the_square_layout_is_the_stacked_tiles_in_a_grid():
    square, stacked = (
        hsb.get_coupling("patch-mnist-cifar").build(train_per_class=2, layout=layout)[0].images
        for layout in ("square", "stacked")
    )
    first, second, third = np.split(stacked, 3, axis=2)
    np.testing.assert_array_equal(square, np.block([[first, second], [third, 0 * third]]))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("hf:dinov2", {}, "write hf:OWNER/NAME"),
        (MODEL, {"layout": "channels"}, "takes RGB"),
        (MODEL, {"width": 8}, "left out for any other"),
        (MODEL, {"freeze": True, "augment": "crop"}, "computed once"),
    ],
)
def test_what_a_pretrained_network_cannot_do_is_refused(model, settings, message):
    with pytest.raises(hsb.HSBError, match=message):
        hsb.run("mnist-cifar", model, overrides=settings)


class EmptyHub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_HEAD = do_GET


@pytest.mark.parametrize("offline", ["0", "1"])
def test_an_unknown_name_or_no_network_is_one_sentence(offline, tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_OFFLINE": offline,
            "HF_HOME": str(tmp_path),
        }
        command = ["hsb", "run", "mnist-cifar", "--model", "hf:some/thing"]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
        hub.shutdown()
    assert done.returncode != 0
    assert len(done.stderr.splitlines()) == 1
    assert "check the name and the connection" in done.stderr
