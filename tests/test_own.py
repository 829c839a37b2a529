import csv
import shutil
import unicodedata

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from conftest import noise, write_folder
from PIL import Image

import hsb_core as hsb

SHORT = {"epochs": 1, "width": 4}
PIXELS = np.random.default_rng(0).integers(0, 256, (20, 32, 32, 3), np.uint8)
LABELS = np.arange(20) % 2


def everything(level, tree=(0, 1), **settings):
    return [examples.images for examples in hsb.Coupling([level], tree).build(**settings)]


def as_set(images):
    return {image.tobytes() for image in images}


def test_every_form_of_the_same_images_gives_the_same_sets(tmp_path):
    for number, (image, label) in enumerate(zip(PIXELS, LABELS, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(image).convert("RGBA" if number % 3 else "RGB").save(tmp_path / f"{label}/{number}.PNG")
    tensor = torch.tensor(PIXELS).permute(0, 3, 1, 2)
    expected = everything((PIXELS, LABELS))
    assert as_set(expected[0]) | as_set(expected[1]) == as_set(tensor.numpy())
    assert [len(images) for images in expected] == [16, 4]
    for level in (
        (tensor, torch.tensor(LABELS)),
        (tensor / 255, LABELS.astype(float)),
        (PIXELS[::-1].astype(int), LABELS[::-1].tolist()),
        torch.utils.data.TensorDataset(tensor, torch.tensor(LABELS)),
        torchvision.datasets.ImageFolder(tmp_path),
        tmp_path,
        str(tmp_path),
    ):
        np.testing.assert_equal(everything(level), expected)


def test_an_ordinary_folder(tmp_path):
    accented = unicodedata.normalize("NFD", "café")  # as macOS writes it
    root = write_folder(tmp_path / "pets", {accented: 7, "Dog": 19, ".git": 1, "__MACOSX": 1})
    (root / ".DS_Store").touch()
    for name in (".DS_Store", "._0.png", "Thumbs.db", "notes.txt"):
        (root / "Dog" / name).write_text("x")
    Image.new("L", (90, 20), 77).save(root / accented / "grey.JPG")
    Image.new("RGBA", (5, 5), (0, 0, 0, 0)).save(root / accented / "clear.png")
    Image.fromarray(np.full((9, 9), 257 * 40, np.uint16)).save(root / accented / "deep.tif")
    (root / "Dog/more").mkdir()
    Image.new("P", (40, 40)).save(root / "Dog/more/palette.gif")
    coupling = hsb.Coupling(["mnist", root], {1: ["Café"], 2: ["dog"]})
    assert coupling.levels[1].classes == ("Dog", "café")
    result = hsb.run(coupling, overrides=SHORT | {"image_size": 16})
    usage = result.usage.query("level == 'pets'")
    assert usage["distinct"].tolist() == usage["available"].tolist() == [8, 16, 2, 4]
    images = np.concatenate([examples.images[:, 1:] for examples in coupling.build()])
    assert {int(image.max()) for image in images if image.min() == image.max()} == {77, 255, 40, 0}


def test_a_given_split_is_kept_and_never_overlaps(tmp_path):
    write_folder(tmp_path, {"Train/a": 6, "Train/b": 6, "test/a": 3, "test/b": 3})
    shutil.copy(tmp_path / "Train/a/0.png", tmp_path / "test/a/copy.png")
    train, test = everything(tmp_path)
    assert (len(train), len(test), len(as_set(train) | as_set(test))) == (12, 6, 18)


@pytest.mark.parametrize("name", ["broken.jpg", "photo.HEIC"])
def test_an_unreadable_image_is_named(tmp_path, name):
    write_folder(tmp_path / "x", {"a": 3, "b": 3})
    (tmp_path / "x/b" / name).write_bytes(b"\xff\xd8 no")
    with pytest.raises(hsb.HSBError, match=f"b/{name}"):
        everything(tmp_path / "x")


@pytest.mark.parametrize(
    ("level", "message"),
    [
        ((PIXELS, LABELS[1:]), "give one each"),
        ((PIXELS / 100 - 1, LABELS), "must lie in 0 to 1"),
        ((PIXELS.reshape(20, -1), LABELS), "its shape is"),
        ((PIXELS[:2], LABELS[:2]), "at least two different images"),
        (PIXELS, "cannot be a ndarray"),
    ],
)
def test_bad_arrays_are_refused(level, message):
    with pytest.raises(hsb.HSBError, match=message):
        everything(level)


def test_a_label_outside_the_classes_is_refused_not_dropped():
    dataset = torch.utils.data.TensorDataset(torch.tensor(PIXELS), torch.arange(20) % 3)
    with pytest.raises(hsb.HSBError, match="label '2' of train image 2"):
        everything(hsb.from_dataset(dataset, classes=["a", "b"]))


def test_an_edited_image_makes_a_new_run(tmp_path):
    root, pixels = write_folder(tmp_path / "x", {"a": 5, "b": 5}), PIXELS.copy()
    edits = [lambda: Image.new("RGB", (12, 12)).save(root / "a/0.png"), lambda: pixels[0].fill(0)]
    for level, edit in zip([root, (pixels, LABELS)], edits, strict=True):
        coupling = hsb.Coupling([level], [0, 1])
        origins = [hsb.run(coupling, "mlp", overrides=SHORT).origin for _ in range(2)]
        edit()
        assert [*origins, hsb.run(coupling, "mlp", overrides=SHORT).origin] == ["trained", "loaded", "trained"]


def test_a_result_opens_without_its_images(tmp_path):
    root = write_folder(tmp_path / "x", {"a": 5, "b": 5})
    result = hsb.run(hsb.Coupling(["mnist", root], {1: "a", 2: "b"}), overrides=SHORT)
    shutil.rmtree(root)
    opened = hsb.load(result.path)
    assert (opened.spec.name, opened.gates) == (result.spec.name, result.gates)
    assert opened.model()(torch.zeros(1, 4, 32, 32)).shape == (1, 2)
    assert hsb.ConfusionExplorer(opened).data["labels"] == ("a", "b")


def test_class_names_stay_text_in_a_csv(tmp_path):
    level = hsb.from_arrays(PIXELS, LABELS, classes=["=1+1", "@x"])
    hsb.to_csv(hsb.run(hsb.Coupling([level], [0, 1]), "mlp", overrides=SHORT).usage, tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["class"].tolist() == ["'=1+1", "'@x"] * 2
    hsb.to_csv(pd.DataFrame({"=head": [-1.5]}, index=["-row"]), tmp_path / "b.csv")
    assert list(csv.reader((tmp_path / "b.csv").read_text().splitlines())) == [["index", "'=head"], ["'-row", "-1.5"]]


@pytest.mark.parametrize("name", ["images", "mnist"])
def test_the_editor_keeps_levels_of_one_name_apart(name):
    levels = [noise(0), noise(1, classes=4)]
    for level in levels:
        level.name = name
    editor = hsb.CouplingEditor(hsb.Coupling(levels, {0: [0, 1], 1: [2, 3]}))
    assert list(editor.coupling.levels) == levels
    editor.draft = dict(editor.options["presets"])["mnist-cifar"]
    assert editor.coupling.levels == hsb.get_coupling("mnist-cifar").levels
