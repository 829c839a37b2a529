import itertools
import math
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hsb_core as hsb
from hsb_core import cli
from hsb_core.metrics.effects import Cells
from hsb_core.metrics.tally import count_rows
from hsb_core.runs.analyses import ANALYSES

COLUMNS = ["place", "y", "pred"]
WATERBIRDS = {(0, 0): 3498, (1, 0): 184, (0, 1): 56, (1, 1): 1057}  # (place, label): its training set's groups
CLEAN = "id,place,y,pred\n1,0,0,0\n2,1,0,1\n3,1,0,1\n4,0,1,1\n5,0,1,0\n6,1,1,1\n"
CLEAN_COUNTS = [[[1, 0], [1, 1]], [[0, 2], [0, 1]]]
OPTIONS = ["--label", "y", "--prediction", "pred", "--cues", "place"]


def audit(table, **options):
    table = pd.DataFrame(table, columns=COLUMNS) if isinstance(table, list) else table
    return hsb.audit(table, label="y", prediction="pred", cues=["place"], **options)


def saved(folder, content):
    (folder / "birds.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "birds.csv"


def answers(sizes, by_place, by_label, seed=0):
    """Rows of a model that repeats the place or the label with these chances, and otherwise guesses."""
    rng = np.random.default_rng(seed)
    place, y = np.repeat(list(sizes), list(sizes.values()), axis=0).T
    draw, guess = rng.random(len(y)), rng.integers(y.max() + 1, size=len(y))
    pred = np.where(draw < by_place, place, np.where(draw < by_place + by_label, y, guess))
    return pd.DataFrame({"place": place, "y": y, "pred": pred})


def random_rows(seed):
    """Rows of two cues, a label and a prediction, in unequal and empty cells, with answers that are no label."""
    rng, rows = np.random.default_rng(seed), []
    for cell in itertools.product(["cat", "dog", "plain"], ["cat", "owl", "zebra"], ["cat", "dog", "owl"]):
        choices = [*cell[1:], "cat", "dog", "pass"]
        rows += [(*cell, str(rng.choice(choices))) for _ in range(rng.choice([0, 0, 1, 2, 5, 12]))]
    return rows, pd.DataFrame(rows, columns=["a", "b", "y", "pred"])


@pytest.mark.parametrize("seed", range(5))
def test_scores_match_a_count_of_single_rows(seed):
    rows, table = random_rows(seed)
    result = hsb.audit(table, label="y", prediction="pred", cues=["a", "b"])
    axes, counted, groups = [*result.classes, result.predicted], Counter(rows), defaultdict(list)
    assert result.counts.ravel().tolist() == [counted[entry] for entry in itertools.product(*axes)]
    assert (result.counts.sum(), result.predicted) == (len(rows), ("cat", "dog", "owl", "pass", "zebra"))
    assert "the classes of 'a' that are no label: 'plain'" in repr(result)
    for a, b, y, pred in rows:
        groups[a, b, y].append(y == pred)
    assert result.accuracy == pytest.approx(100 * np.mean([y == pred for _, _, y, pred in rows]))
    assert result.worst_group == pytest.approx(100 * min(map(np.mean, groups.values())))
    assert result.groups["accuracy"].to_dict() == pytest.approx({k: 100 * np.mean(v) for k, v in groups.items()})
    for k, cue in enumerate("ab"):
        went = [row[3] == row[k] for row in rows if row[k] not in (row[2], "plain") and row[3] in (row[k], row[2])]
        assert result.follows[cue] == pytest.approx(100 * np.mean(went))
        exact = stats.binomtest(sum(went), len(went)).proportion_ci()
        assert result.intervals["follows"][cue] == pytest.approx((100 * exact.low, 100 * exact.high))
    exact = stats.binomtest(sum(map(sum, groups.values())), len(rows)).proportion_ci()
    assert result.intervals["accuracy"] == pytest.approx((100 * exact.low, 100 * exact.high))
    assert repr(hsb.audit(table.sample(frac=1, random_state=seed), "y", "pred", ["a", "b"])) == repr(result)


@pytest.mark.parametrize("seed", range(5))
def test_effects_match_a_count_of_pairs_of_rows(seed):
    rows, table = random_rows(seed)
    cells, measured = defaultdict(list), Cells(count_rows(table, exact=False)[0])
    for *cell, pred in rows:
        cells[tuple(cell)].append(pred)
    for column in range(3):
        rises, weights = [], []
        for (one, these), (other, those) in itertools.permutations(cells.items(), 2):
            if [k for k in range(3) if one[k] != other[k]] == [column] and len(these) > 1 and len(those) > 1:
                between = np.mean([p != q for p, q in itertools.product(these, those)])
                within = np.mean([p != q for p, q in itertools.combinations(these, 2)])
                rises.append(between - within)
                weights.append(len(these) / (len(these) + 10) * len(those) / (len(those) + 10))
        assert measured.effect(column).value == pytest.approx(np.average(rises, weights=weights))


def test_the_worst_of_many_equal_groups_has_an_interval_that_holds_their_accuracy():
    for seed in range(10):
        result = audit(answers(dict.fromkeys(np.ndindex(100, 2), 5), 0, 0.9, seed))  # right 95 times in 100
        low, high = result.intervals["worst_group"]
        assert low < result.worst_group < 95 < high < 100


@pytest.mark.parametrize(
    "sizes",
    [
        WATERBIRDS,
        WATERBIRDS | {(0, 1): 0},
        WATERBIRDS | {(0, 1): 2},
        {(place, y): 2000 if place == y else 40 * ((place + 2 * y) % 3) for place, y in np.ndindex(5, 5)},
    ],
    ids=["unequal", "empty", "tiny", "five"],
)
@pytest.mark.parametrize(
    ("by_place", "by_label", "order"),
    [(0, 1, ("y",)), (1, 0, ("place",)), (0, 0.7, ("y",)), (0.7, 0, ("place",)), (0, 0, ())],
)
def test_a_column_gets_no_credit_for_going_with_another(sizes, by_place, by_label, order):
    assert audit(answers(sizes, by_place, by_label)).tree().order == order


@pytest.mark.parametrize("empty", [{}, {(0, 1): 0}, {(1, 1): 0}])
def test_the_stronger_of_two_columns_comes_first(empty):
    sizes = {cell: 5 * size for cell, size in (WATERBIRDS | empty).items()}
    assert audit(answers(sizes, 0.7, 0.3)).tree().order == ("place", "y")
    assert audit(answers(sizes, 0.3, 0.7)).tree().order == ("y", "place")


def test_a_cue_that_nearly_groups_the_labels_is_not_taken_for_the_cause():
    sizes = {(y // 5, y): 500 for y in range(10)} | {(1, 0): 50, (0, 9): 50}
    table = answers(sizes, 0, 1)
    table["pred"] = np.where(table.index % 3, table["y"], table["y"] // 5 * 5)  # mistakes stay in the label's half
    assert audit(table).tree().order == ("y",)


@pytest.mark.parametrize("name", ["mnist-cifar", "patch-mnist-cifar"])
def test_a_published_run_gets_its_own_tree(name):
    result = hsb.stored(name)[0]
    columns, coupling = [*result.coupling.level_names, "pred"], result.coupling
    entries = np.array(list(itertools.product(*coupling.classes, coupling.labels)))
    table = pd.DataFrame(np.repeat(entries, result.counts.ravel(), axis=0), columns=columns)
    audited = hsb.audit(table, columns[-2], "pred", columns[:-2])
    assert audited.tree().order == coupling.level_names
    assert audited.worst_group == result.worst_group
    assert {(node.labels, *node.shares) for node in audited.tree().root.children} == {
        (tuple(sorted(node.labels)), *node.shares) for node in result.tree().root.children
    }


@pytest.mark.parametrize(
    ("sizes", "by_place", "reason"),
    [
        (dict.fromkeys(WATERBIRDS, 1), 1, "too few rows differ in place alone"),
        (dict.fromkeys(WATERBIRDS, 2), 1, "no column is shown"),
        (WATERBIRDS | {(0, 1): 2, (1, 0): 2}, 1, "no column is shown"),
        (WATERBIRDS | {(0, 1): 0, (1, 0): 0}, 1, "too few rows differ in place alone"),
        (dict.fromkeys(WATERBIRDS, 1000), 0.5, "cannot rank"),
    ],
)
def test_thin_evidence_gives_no_clear_order(sizes, by_place, reason):
    tree = audit(answers(sizes, by_place, 1 - by_place)).tree()
    assert (tree.order, tree.root.children) == ((), ())
    assert repr(tree).startswith("There is no clear order")
    assert reason in repr(tree)


@pytest.mark.parametrize(("classes", "rows"), [(2, 5), (2, 200), (12, 3)])
def test_chance_seldom_ranks_two_equal_columns(classes, rows):
    sizes = dict.fromkeys(np.ndindex(classes, classes), rows)
    assert sum(bool(audit(answers(sizes, 0.5, 0.5, seed)).tree().order) for seed in range(30)) <= 1


def test_the_order_stops_where_it_is_no_longer_clear():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(9000, 3)), columns=["a", "b", "y"]).assign(fixed="one class")
    table["pred"] = table.to_numpy()[table.index, rng.choice(3, 9000, p=[0.2, 0.6, 0.2])]
    tree = hsb.audit(table, "y", "pred", ["a", "fixed", "b"]).tree()
    assert tree.order == ("b",)
    assert tree.headline.startswith("Decides by b, then in no clear order")


def test_a_thousand_classes_need_no_dense_tensor(monkeypatch):
    monkeypatch.setattr("hsb_core.errors.usable_memory", lambda: 1e9)
    place, y = np.random.default_rng(0).integers(1000, size=(2, 60_000))
    result = audit(pd.DataFrame({"place": place, "y": y, "pred": np.where(np.arange(60_000) % 5, place, y)}))
    assert result.tree().order[0] == "place"
    assert result.follows["place"] == pytest.approx(80, abs=0.1)
    assert result.labels[:3] == ("0", "1", "2")
    with pytest.raises(hsb.HSBError, match=r"use \.groups"):
        result.counts.sum()


def test_a_cue_in_other_words_has_a_tree_and_follows_once_it_is_translated():
    numbers = answers(WATERBIRDS, 0.8, 0.2)
    words = numbers.map(["landbird", "waterbird"].__getitem__).assign(place=np.where(numbers["place"], "water", "land"))
    result = audit(words)
    assert math.isnan(result.follows["place"])
    assert (result.tree().order, result.counts.tolist()) == (
        audit(numbers).tree().order,
        audit(numbers).counts.tolist(),
    )
    assert "needs the option means" in repr(result)
    assert audit(words, means={"place": {"Land": "landbird", "water": "waterbird"}}).follows == audit(numbers).follows
    assert audit(numbers.assign(place=1 - numbers["place"]), means={"place": {0: 1, 1: 0}}).follows == (
        audit(numbers).follows
    )


@pytest.mark.parametrize("kind", [float, bool, str, object, "category", "Int8", "float32"])
@pytest.mark.parametrize("column", COLUMNS)
def test_the_type_of_a_column_does_not_matter(tmp_path, column, kind):
    result = audit(pd.read_csv(saved(tmp_path, CLEAN)).astype({column: kind}))
    assert (result.counts.tolist(), result.follows, result.notes) == (CLEAN_COUNTS, {"place": 75}, ())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0\n", "0,0\n").replace("1\n", "1,00\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace("0\n", "0.000000000000000000e+00\n").replace("1\n", "1.0\n"),
        CLEAN.replace("0\n", "0E+00\0\n").replace("1\n", "１．０\n"),
        CLEAN.replace("0\n", "FALSE\n").replace("1\n", "TRUE\n"),
        "Birds, by place\n\n" + CLEAN.replace("\n3", "\n,,,\n\n3") + "Total,,,\n",
        CLEAN.replace("\n4", "\nid,place,y,pred\n4"),
        CLEAN.replace("\n4", '\n"four,\nof six"').replace("1\n", "1,\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    result = audit(saved(tmp_path, content))
    assert (result.counts.tolist(), result.follows, result.notes) == (CLEAN_COUNTS, {"place": 75}, ())


def test_na_is_a_class_and_a_blank_answer_is_wrong(tmp_path):
    result = audit(saved(tmp_path, "place,y,pred\nNA,NA,NA\nNone,NA,None\nNA,None,\nNone,None,None\n"))
    assert (result.predicted, result.accuracy, result.follows) == (("NA", "None", "(blank)"), 50, {"place": 100})
    assert "'(blank)', in 1 of the rows" in repr(result)
    assert audit([(0, 0, 0.0), (1, 1, math.nan)]).predicted == ("0", "1", "(blank)")


def test_spellings_are_joined_with_a_note_unless_exact():
    rows = [("a", "a", " a."), ("a", "a", "A"), ("a", "A ", "A"), ("a", "1.1", "1.10"), ("a", "-1", "−1.0")]
    joined, apart = audit(rows), audit(rows, exact=True)
    assert (joined.labels, joined.accuracy) == (("-1", "1.1", "a"), 80)
    assert "In 'y', spellings were joined: 'a = A'" in repr(joined)
    assert (apart.labels, apart.accuracy) == (("-1", "1.1", "A", "a"), 40)


def test_classes_numbered_in_two_ways_get_a_note():
    assert "Never predicted: '-1'" in repr(audit([(1, -1, 0), (1, 1, 1)]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("place,y,pred\n", "no rows"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.replace("place", "places"), "Did you mean 'places'"),
        (CLEAN.replace("id", "y"), "2 columns named 'y'"),
        ("Title\n" + CLEAN.replace("\n3,", "\n3,x,"), "line 5 .*5 values under a header of 4"),
        (CLEAN[:-3], "line 7 .*3 values"),
        (CLEAN.replace("\n5", '\n"5'), "pair of quotes"),
        (CLEAN.replace("\n3,1", "\n\n3, "), "'place' is blank in line 5"),
        (CLEAN * 4 + "Total,12,12,16\n", "Line 29 .* units or totals"),
        (CLEAN.replace("pred\n", "pred\n#,(0-1),(0-1),(0-1)\n") + CLEAN * 3, "Line 2 .* units or totals"),
        (CLEAN.replace("0\n", "0.25\n"), r"'0\.25'.*not scores"),
        (CLEAN.replace("0\n", "land\n").replace("1\n", "water\n"), "name the classes alike"),
        ("place,y,pred\n" + "".join(f"{k}.jpg,0,0\n" for k in range(30)), "'place' has 30 different values in 30"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(hsb.HSBError, match=message):
        audit(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([(0, 0, 0), (0, None, 0)], {}, "'y' is blank in row 1.*keep_default_na"),
        ([(0, 0, [0.2, 0.8])], {}, "lists or arrays"),
        ([(0, 0, 0)], {"means": {"land": "landbird"}}, "Give means for each cue"),
        ([(0, 0, 0)], {"means": {"sex": {0: 0}}}, "Unknown cue 'sex'"),
        ([(0, 0, 0)], {"means": {"place": {"land": 0}}}, "Unknown class of the cue 'land'"),
        ([(0, 0, 0)], {"means": {"place": {0: "landbird"}}}, "Unknown label 'landbird'"),
        (np.zeros((3, 3)), {}, "pass a DataFrame"),
        ("absent.csv", {}, "Cannot read absent.csv"),
    ],
)
def test_bad_arguments_name_the_cause(table, options, message):
    with pytest.raises(hsb.HSBError, match=message):
        audit(table, **options)


def test_the_command(tmp_path, capsys):
    path = str(saved(tmp_path, CLEAN))
    assert cli.main(["audit", path, *OPTIONS, "--means", "place:0=1", "place:1=0"]) == 0
    assert "Follows place: 0.0%" in capsys.readouterr().out
    assert cli.main(["audit", path, *OPTIONS, "y"]) == 2
    assert "'y' is given twice" in capsys.readouterr().err
    assert cli.main(["audit", path, *OPTIONS, "--means", "0=1"]) == 2
    assert "CUE:CLASS=LABEL" in capsys.readouterr().err
    assert cli.main(["audit", path, *OPTIONS, "--html", path]) == 2
    assert (tmp_path / "birds.csv").read_text() == CLEAN


def test_the_command_writes_the_explorer_and_imports_no_torch(tmp_path):
    words = ["audit", str(saved(tmp_path, CLEAN)), *OPTIONS, "--html", str(tmp_path / "audit.html")]
    script = f"import sys; from hsb_core.cli import main; main({words}); sys.exit('torch' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert "Accuracy: 50.0%" in printed
    assert "Follows place: 75.0%" in printed
    assert "Follows place" in (tmp_path / "audit.html").read_text(encoding="utf-8")


def test_the_help_of_sweep_names_every_analysis(capsys):
    with pytest.raises(SystemExit):
        cli.main(["sweep", "--help"])
    text = capsys.readouterr().out
    assert [name for name in ANALYSES if name not in text] == []
