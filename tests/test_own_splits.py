"""Which of a user's images go to which split and class, and how much each weighs."""

import io
import os
import shutil
import struct
import zlib

import numpy as np
import pytest
from conftest import write_folder
from PIL import Image
from torch.utils.data import ConcatDataset, Subset
from torchvision.datasets import ImageFolder

import hsb_core as hsb
from hsb_core.data import sample
from hsb_core.data.builder import FOLDS, Builder
from hsb_core.data.levels import to_picture
from hsb_core.settings import Recipe


def available(level, **settings):
    """Class -> (training images, test images)."""
    source = hsb.from_folder(level) if isinstance(level, os.PathLike) else level
    train, test = hsb.Coupling([source], list(source.classes)).build(**settings)
    return {a["class"]: (a["available"], b["available"]) for a, b in zip(train.usage(), test.usage(), strict=True)}


def numbered(sizes, rng):
    """Random images that carry their number in the shade of their top half, which survives any scaling."""
    pixels = rng.integers(0, 256, (sum(sizes), 64, 64), np.uint8)
    pixels[:, :32] = np.arange(len(pixels))[:, None, None]
    return pixels, np.repeat(range(len(sizes)), sizes)


@pytest.mark.parametrize("seed", range(12))
def test_class_mates_weigh_the_same_to_within_one_use(seed):
    rng = np.random.default_rng(seed)
    first, second = (hsb.from_arrays(*numbered(rng.integers(12, 80, 3), rng)) for _ in range(2))
    rows = "all" if seed % 2 else int(rng.integers(1, 200))
    coupling = hsb.Coupling([first, second], {0: [0], 1: [1], 2: [2]})
    _, *crossed = coupling.build(seed=seed, test_per_cell=rows, validation=0.3, image_size=8)
    for examples in crossed:
        for cell in range(9):
            here = examples.subset(examples.cells == cell)
            for k in range(2):
                uses = np.bincount(here.picks[:, k], minlength=len(examples.pools[k][here.cues[0, k]]))
                assert np.ptp(uses) <= 1


def test_the_worst_group_of_a_small_class():
    coupling = hsb.Coupling([(np.random.default_rng(0).integers(0, 256, (1085, 8, 8)), [0] * 1050 + [1] * 35)], [0, 1])
    _, test = coupling.build()
    predictions = np.where(test.picks[:, 0] >= 4, 0, test.labels)  # 3 of the small class's 7 images are wrong
    assert hsb.score(coupling, test.count(predictions)).worst_group == pytest.approx(400 / 7)


@pytest.mark.parametrize("seed", range(4))
def test_the_split_depends_on_neither_file_names_nor_image_size(seed, tmp_path):
    rng = np.random.default_rng(seed)
    pixels, labels = numbered(rng.integers(8, 30, 2), rng)
    found = []
    for size in (8, 32, 100):
        for name, image, label in zip(rng.permutation(len(pixels)), pixels, labels, strict=True):
            (folder := tmp_path / f"{size}/{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).resize((512, 512), 0).save(
                folder / f"{name}.{'jpg' if seed % 2 else 'png'}", quality=100
            )
        sets = hsb.Coupling([tmp_path / f"{size}"], [0, 1]).build(image_size=size, validation=0.3)
        found.append([set(examples.images[:, 0, 0, 0]) for examples in sets])
    assert found[0] == found[1] == found[2]
    assert sum(map(len, found[0])) == len(pixels)


def resaved(picture, quality):
    picture.save(buffer := io.BytesIO(), "jpeg", quality=quality)
    return Image.open(buffer)


def test_resaved_and_resized_copies_stay_on_one_side_of_every_split_and_fold():
    photos = sample.load("cifar10")["train"][:2, :60].reshape(-1, 3, 32, 32)
    copies = [[p, resaved(p, 60), p.resize((20, 20)), resaved(p.resize((90, 70)), 85)] for p in map(to_picture, photos)]
    source = hsb.from_arrays([copy for four in copies for copy in four], np.repeat([0, 1], 240))
    recipe = Recipe.checked({"train_per_class": "all", "test_per_cell": "all", "validation": 0.25})
    builder = Builder(hsb.Coupling([source], [0, 1]).read(recipe), recipe, 0)

    def shown(examples):
        return np.array([abs(photos.astype(int) - image).mean((1, 2, 3)).argmin() for image in examples.images])

    sets = builder.sets()
    assert [len(examples) for examples in sets.values()] == [288, 96, 96]
    assert [len(set(shown(examples))) for examples in sets.values()] == [72, 24, 24]
    folded = builder.folded_test()
    folds = [*zip(shown(folded), np.arange(len(folded)) % 48 % FOLDS, strict=True)]
    folds += zip(shown(sets["test"]), builder.test_folds(sets["test"]), strict=True)
    assert len(set(folds)) == 24


def test_pictures_that_are_merely_alike_are_still_split():
    rng = np.random.default_rng(0)
    one_scene = np.linspace(0, 240, 16)[:, None] + rng.integers(0, 12, (200, 16, 16))
    assert available(hsb.from_arrays(one_scene.astype(int), np.arange(200) % 2)) == {"0": (80, 20), "1": (80, 20)}


def test_one_image_in_two_classes_is_refused_with_both_files(tmp_path):
    write_folder(tmp_path, {"cat": 4, "dog": 4})
    Image.open(tmp_path / "dog/2.png").save(tmp_path / "cat/stray.bmp")
    with pytest.raises(hsb.HSBError, match=r"cat/stray.bmp in 'cat' and as .*dog/2.png in 'dog'"):
        available(tmp_path)


@pytest.mark.parametrize(
    ("train", "test", "others"),
    [
        ("train/{}", "test/{}", {}),
        ("Training Set/{}", "testing/{}", {"val/cat": 2, "val/dog": 2}),
        ("seg_train/{}", "seg_test/{}", {"seg_pred": 2}),
        ("train/{}", "val/{}", {"test/images": 9}),
        ("train/{}", "dev/{}", {"test": 9}),
        ("{}/train", "{}/test", {}),
    ],
)
def test_the_users_split_is_used_however_it_is_named(train, test, others, tmp_path):
    case = str.upper if test.endswith("}") else str
    sizes = {train.format(c): 6 for c in ("cat", "dog")} | {test.format(case(c)): 4 for c in ("cat", "dog")}
    assert available(write_folder(tmp_path, sizes | others)) == {"cat": (6, 4), "dog": (6, 4)}


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("train/cat train/dog test/cats test/dogs", "test/cats matches no class folder"),
        ("train/cat train/dog test/cat", "'dog' .* has no test image"),
        ("train/cat train/dog unseen/cat unseen/dog", "unseen lies beside train"),
        ("train/cat train/dog test1/cat test1/dog test2/cat test2/dog", "test2 lies beside train"),
        ("train test", "no class folders"),
    ],
)
def test_an_unclear_split_is_refused(folders, message, tmp_path):
    with pytest.raises(hsb.HSBError, match=message):
        available(write_folder(tmp_path, dict.fromkeys(folders.split(), 3)))


def test_every_image_is_read_once_from_twin_folders_odd_names_and_looping_links(tmp_path):
    write_folder(
        tmp_path,
        {"cafe\u0301": 8, "café ": 2, os.fsdecode(b"th\xe9"): 5, "train": 5, "trainers/red": 5, "A": 5, "a": 5},
    )
    for name, target in (("here", "."), ("again", "."), ("up", "..")):
        (tmp_path / "a" / name).symlink_to(target)
    assert available(tmp_path) == {"café": (8, 2)} | dict.fromkeys(["th\\xe9", "train", "trainers", "A", "a"], (4, 1))


def test_datasets_are_matched_by_name_through_subsets(tmp_path):
    write_folder(tmp_path, {"train/ant": 5, "train/cat": 6, "train/dog": 7, "test/cat": 2, "test/Dog": 3})
    train, test = ImageFolder(tmp_path / "train"), ImageFolder(tmp_path / "test")
    for classes, names in (
        (None, ["cat", "dog"]),
        (["x", "y", "z"], ["y", "z"]),
        (["dog", "ant", "cat"], ["cat", "dog"]),
    ):
        source = hsb.from_dataset(Subset(train, range(18)), ConcatDataset([Subset(test, range(5))]), classes=classes)
        sets = hsb.Coupling([source], names).build()
        assert [[row["available"] for row in examples.usage()] for examples in sets] == [[6, 7], [2, 3]]
    with pytest.raises(hsb.HSBError, match="number different classes"):
        hsb.from_dataset(ConcatDataset([train, test]))


@pytest.mark.parametrize("classes", [["cat", "dog"], {"dog": 1, "cat": 0}, {1: "dog", 0: "cat"}])
def test_classes_name_their_labels(classes):
    pixels, labels = numbered([5, 10], np.random.default_rng(0))
    assert available(hsb.from_arrays(pixels, labels, classes=classes)) == {"cat": (4, 1), "dog": (8, 2)}


@pytest.mark.parametrize("written", ["1-5", "1 5", "1_5", "-15", "1.5"])
def test_a_name_is_never_read_as_another_number(written):
    source = hsb.from_arrays(np.zeros((20, 8, 8)), range(20))
    assert source.find(" 015.0") == "15"
    with pytest.raises(hsb.HSBError, match="Unknown"):
        source.find(written)


def as_read(tmp_path, save, suffix):
    """The one training image of a class, beside ordinary ones."""
    write_folder(tmp_path, {"train/b": 2, "test/a": 1, "test/b": 1, "train/a": 0})
    save(tmp_path / f"train/a/image.{suffix}")
    return hsb.Coupling([tmp_path], ["a", "b"]).build()[0].images[0]


def colour_png(values, path):
    """Pillow writes no colour of 16 bits."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = {b"IHDR": struct.pack(">IIBBBBB", 32, 32, 16, 2, 0, 0, 0), b"IDAT": zlib.compress(rows), b"IEND": b""}
    packed = (struct.pack(">I", len(x)) + k + x + struct.pack(">I", zlib.crc32(k + x)) for k, x in chunks.items())
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(packed))


DEEP_WRITERS = {
    "png": lambda x, path: Image.fromarray(x).save(path),
    "tif": lambda x, path: Image.frombytes("I;16B", (32, 32), x.astype(">u2").tobytes()).save(path),
    "pgm": lambda x, path: path.write_bytes(b"P5 32 32 65535 " + x.astype(">u2").tobytes()),
    "colour.png": lambda x, path: colour_png(np.dstack([x] * 3), path),
}


@pytest.mark.parametrize("bits", [8, 10, 16])
@pytest.mark.parametrize("suffix", DEEP_WRITERS)
def test_deep_images_keep_their_range(suffix, bits, tmp_path):
    values = np.linspace(0, 2**bits - 1, 1024).reshape(32, 32).astype(np.uint16)
    image = as_read(tmp_path, lambda path: DEEP_WRITERS[suffix](values, path), suffix)
    assert abs(image - values / (2**bits - 1) * 255).max() <= 0.51


def test_a_level_has_one_scale():
    pixels = np.random.default_rng(0).integers(0, 1000, (10, 32, 32)).astype(">u2")
    pixels[5:] += 3000
    train, _ = hsb.Coupling([(pixels, [0] * 5 + [1] * 5)], [0, 1]).build()
    assert [train.images[train.labels == k].max() for k in (0, 1)] == [62, 249]  # 999 and 3,999 of 4,095


def test_the_transparent_value_of_a_deep_image_turns_white(tmp_path):
    values = np.repeat([0, 511], 512).reshape(32, 32).astype(np.uint16)
    values[-1] = 1023
    image = as_read(tmp_path, lambda path: Image.fromarray(values).save(path, transparency=0), "png")
    assert image[0, [0, 20], 0].tolist() == [255, 127]


def test_a_photograph_is_turned_upright_whatever_else_its_header_holds(tmp_path):
    left_is_white = Image.fromarray(np.repeat([[255, 0]], 16, 1).repeat(32, 0).astype(np.uint8))
    odd = struct.pack("<IH HHII HHII I II", 8, 2, 274, 3, 1, 6, 305, 5, 1, 38, 0, 3, 2)  # a fraction where text belongs
    image = as_read(tmp_path, lambda path: left_is_white.save(path, exif=b"Exif\0\0II*\0" + odd), "jpg")
    assert image[0, :12].min() > 240 > 15 > image[0, 20:].max()
    shutil.rmtree(tmp_path)
    profile = np.random.default_rng(0).integers(0, 4, 1_300_000, np.uint8).tobytes()
    assert np.array_equal(
        as_read(tmp_path, lambda path: left_is_white.save(path, icc_profile=profile), "png")[0], left_is_white
    )


def test_only_the_images_in_use_are_enlarged():
    train, _ = hsb.get_coupling("mnist-cifar").build(image_size=224, train_per_class=2)
    assert train.images.shape == (8, 4, 224, 224)
    assert sum(pool.nbytes for level in train.pools for pool in level) < 6e6
