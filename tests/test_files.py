import pytest
from conftest import write_folder

import hsb_core as hsb
from hsb_core.data.catalog import COUPLINGS
from hsb_core.data.coupling_files import to_yaml

CLEAN = "levels: [mnist, cifar10]\ntree:\n  1: [automobile, cat]\n  2: [dog, truck]\n"


def read(folder, content):
    (folder / "mine.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return hsb.get_coupling(str(folder / "mine.yml"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\N{NBSP}"),
        CLEAN.upper().replace("CIFAR10", "CIFAR-10"),
        CLEAN.replace("1:", '"1":').replace("2:", "02:"),
        CLEAN.replace("automobile", "1").replace("truck", "'9'"),
        CLEAN.replace("[", "").replace("]", ""),
        "# mine\n---\ntree:\n- 1:\n  - automobile\n  - cat\n- 2: [dog, truck,]\nlevels:\n- MNIST\n- cifar_10\n",
    ],
)
def test_files_as_people_type_them(tmp_path, content):
    coupling = read(tmp_path, content)
    assert coupling.paths == (("1", "automobile"), ("1", "cat"), ("2", "dog"), ("2", "truck"))
    assert (coupling.name, coupling.level_names) == ("mine", ("mnist", "cifar10"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2:", "1:"), "line 4: '1' is written twice"),
        (CLEAN.replace("2:", '"1":'), "line 4: '1' is written twice"),
        (CLEAN + "tree: {}", "line 5: 'tree' is written twice"),
        (CLEAN + "Tree: {}", "written twice"),
        (CLEAN.replace("  ", "\t"), "spaces instead of tabs"),
        (CLEAN.replace("levels", "levles"), "Did you mean 'levels'"),
        (CLEAN + "layout: stack", "'layout' cannot be 'stack'"),
        ("# é\n".encode("cp1252") + CLEAN.encode(), "save it as UTF-8"),
        ("", "needs the keys"),
        (CLEAN.replace("automobile, cat", "1-3"), "Write each number by itself"),
        pytest.param(CLEAN + "name: " + "[" * 3000 + "]" * 3000, "50 levels of nesting", id="deep"),
        pytest.param(
            CLEAN + "name: [&a0 [1]" + "".join(f", &a{i + 1} [{f'*a{i}, ' * 9}]" for i in range(12)) + "]",
            "100,000 values",
            id="aliases",
        ),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(hsb.HSBError, match=message):
        read(tmp_path, content)


def test_folders_are_relative_to_the_file_and_names_stay_text(tmp_path):
    write_folder(tmp_path / "my data", {"no": 3, "on": 3, "010": 3})
    coupling = read(tmp_path, "levels: [patch, my data]\nlayout: stacked\ntree: {upper left: [no, 010], 3: on}")
    assert coupling.tree == {"upper-left": ["no", "010"], "lower-right": ["on"]}
    assert coupling.build()[0].shape == (3, 64, 32)
    assert read(tmp_path, to_yaml(coupling)).paths == coupling.paths


@pytest.mark.parametrize("name", COUPLINGS)
def test_yaml_round_trip(tmp_path, name):
    assert read(tmp_path, to_yaml(COUPLINGS[name])).paths == COUPLINGS[name].paths
