import subprocess
import sys
from itertools import combinations

import krippendorff
import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

import crowdgrade as cg
from crowdgrade.data.ratings import from_codes, keep_labels
from crowdgrade.results import agreement as module
from crowdgrade.results.agreement import agreement

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SCALE = [1, 2, 3, 4, 5]
TWO_WAY = ["ICC(A,1)", "ICC(C,1)", "ICC(A,k)", "ICC(C,k)"]


def labels(n_items, n_workers, per_item, seed=0):
    mix = {"ordinary": 2, "biased": 1}
    crowd = cg.simulate(n_items, n_workers, labels_per_item=per_item, mix=mix, random_seed=seed)
    return crowd.ratings.to_frame().astype({"label": int})


def long(rows):
    """A table with a row for each item and a column for each rater, as a list of labels."""
    wide = pd.DataFrame(rows).rename_axis(index="item", columns="worker")
    return wide.stack().dropna().rename("label").reset_index()


def library_alpha(frame, level="ordinal"):
    votes = pd.crosstab(frame["item"], frame["label"])
    return krippendorff.alpha(
        value_counts=votes.to_numpy(), value_domain=list(votes), level_of_measurement=level
    )


def library_icc(frame):
    table = pingouin.intraclass_corr(frame, "item", "worker", "label")
    names = [f"ICC({form},{size})" for size in "1k" for form in "1AC"]
    return dict(zip(names, table["ICC"], strict=True))


PANEL = labels(40, 4, 4)
SPARSE = labels(60, 15, 4).sample(frac=0.7, random_state=0)  # some items keep one label
REPEATED = pd.concat([PANEL, labels(40, 4, 1, seed=1)])


@pytest.mark.parametrize("frame", [PANEL, SPARSE, SPARSE.query("label != 3")])
def test_alpha_is_krippendorffs(frame):
    estimate = agreement(frame, SCALE).at["ordinal alpha", "estimate"]
    assert estimate == pytest.approx(library_alpha(frame))


@pytest.mark.parametrize("weights", ["quadratic", "linear"])
def test_kappa_of_two_raters_is_cohens_on_the_items_they_share(weights):
    frame = labels(80, 2, 2).query("label != 2")  # an unused grade still counts as a step
    both = frame.pivot(index="item", columns="worker", values="label").dropna()
    expected = cohen_kappa_score(*both.to_numpy().T, weights=weights, labels=SCALE)
    row = agreement(frame, SCALE).loc[f"{weights} kappa"]
    assert (row["estimate"], row["items"]) == (pytest.approx(expected), len(both))


def test_scikit_learns_default_is_kappa_on_only_the_grades_that_were_used():
    frame = labels(80, 2, 2).replace({"label": {2: 3}})
    both = frame.pivot(index="item", columns="worker", values="label").dropna()
    default = cohen_kappa_score(*both.to_numpy().T, weights="linear")
    used, whole = (
        agreement(frame, scale).at["linear kappa", "estimate"]
        for scale in (sorted(set(frame["label"])), SCALE)
    )
    assert used == pytest.approx(default)
    assert abs(whole - default) > 0.005


def congers_kappa(frame, power):
    """Conger's weighted κ, in Gwet's form, which allows missing labels."""
    weight = 1 - (abs(np.subtract.outer(SCALE, SCALE)) / np.ptp(SCALE)) ** power
    votes, habits = (
        pd.crosstab(frame[by], frame["label"]).reindex(columns=SCALE, fill_value=0).to_numpy()
        for by in ("item", "worker")
    )
    votes, habits = votes[votes.sum(axis=1) > 1], habits / habits.sum(axis=1, keepdims=True)
    n = votes.sum(axis=1)
    observed = np.mean((votes * (votes @ weight - 1)).sum(axis=1) / (n * (n - 1)))
    mean = habits.mean(axis=0)
    chance = (weight * (np.outer(mean, mean) - np.cov(habits.T) / len(habits))).sum()
    return (observed - chance) / (1 - chance)


@pytest.mark.parametrize(("name", "power"), [("linear kappa", 1), ("quadratic kappa", 2)])
def test_kappa_is_congers_only_on_a_complete_panel(name, power):
    complete, sparse = (agreement(frame, SCALE).at[name, "estimate"] for frame in (PANEL, SPARSE))
    assert complete == pytest.approx(congers_kappa(PANEL, power))
    assert abs(sparse - congers_kappa(SPARSE, power)) > 0.001


def test_kappa_of_a_panel_is_the_mean_of_cohens_weighted_by_chance_disagreement():
    pairs = list(combinations(PANEL.pivot(index="item", columns="worker").to_numpy().T, 2))
    kappas = [cohen_kappa_score(a, b, weights="linear", labels=SCALE) for a, b in pairs]
    expected = np.average(kappas, weights=[abs(a[:, None] - b).mean() for a, b in pairs])
    assert agreement(PANEL).at["linear kappa", "estimate"] == pytest.approx(expected)


@pytest.mark.parametrize("frame", [SPARSE, REPEATED])
def test_kappa_compares_only_labels_from_different_raters(frame):
    frame = frame[frame.groupby("item")["worker"].transform("nunique") > 1]
    pairs = frame.merge(frame, how="cross").query("worker_x != worker_y")
    pairs["apart"] = (pairs["label_x"] - pairs["label_y"]) ** 2
    by_item = pairs.query("item_x == item_y").groupby("item_x")["apart"].mean()
    expected = 1 - by_item[frame["item"]].mean() / pairs["apart"].mean()
    assert agreement(frame).at["quadratic kappa", "estimate"] == pytest.approx(expected)


@pytest.mark.parametrize("frame", [PANEL, REPEATED, PANEL.assign(label=2 ** PANEL["label"])])
def test_iccs_of_a_panel_are_pingouins(frame):
    estimates = agreement(frame, sorted(set(frame["label"])))["estimate"]
    assert estimates.filter(like="ICC").to_dict() == pytest.approx(library_icc(frame))


def test_iccs_of_a_sparse_crowd_come_from_least_squares():
    apart = PANEL.assign(item="other " + PANEL["item"], worker="other " + PANEL["worker"])
    frame = pd.concat([SPARSE, apart])  # two teams that share nothing
    estimates = agreement(frame)["estimate"]
    frame = frame[frame.duplicated("item", keep=False)]

    def mean_square(*effects):
        design = pd.get_dummies(frame[list(effects)]).to_numpy(float)
        fitted, _, rank, _ = np.linalg.lstsq(design, frame["label"])
        return ((frame["label"] - design @ fitted) ** 2).sum() / (len(frame) - rank)

    noise = mean_square("item", "worker")
    assert estimates["ICC(C,1)"] == pytest.approx(1 - noise / mean_square("worker"))

    pairs = frame.merge(frame, how="cross")
    other_item, other_rater = (pairs[f"{c}_x"] != pairs[f"{c}_y"] for c in ("item", "worker"))
    raters = mean_square("item") - noise
    total = len(frame) * (len(frame) - 1) * (frame["label"].var() - noise)
    items = (total - other_rater.sum() * raters) / other_item.sum()
    assert estimates["ICC(A,1)"] == pytest.approx(items / (items + raters + noise))

    between, within = pingouin.anova(frame, "label", "item", detailed=True)["MS"]
    sizes = frame["item"].value_counts()
    items = (between - within) * (len(sizes) - 1) / (len(frame) - (sizes**2).sum() / len(frame))
    assert estimates["ICC(1,1)"] == pytest.approx(items / (items + within))
    assert estimates["ICC(1,k)"] == pytest.approx(items / (items + (within / sizes).mean()))


def test_a_chain_of_raters_is_solved_closely_within_the_step_limit(monkeypatch):
    rng = np.random.default_rng(0)
    item = np.arange(2000).repeat(3)
    worker = item + np.tile([0, 1, 2], 2000)
    seen = rng.normal(size=2000)[item] + rng.normal(size=2002)[worker] + rng.normal(size=6000)
    codes = (item, worker, np.digitize(seen, [-2, -1, 1, 2]))
    ratings = from_codes(range(2000), range(2002), SCALE, codes)
    limited = agreement(ratings)["estimate"]
    monkeypatch.setattr(module, "_MAX_STEPS", 10_000)
    assert limited.tolist() == pytest.approx(agreement(ratings)["estimate"].tolist(), abs=0.01)


def test_the_labels_of_a_single_worker_are_from_anonymous_raters():
    table = agreement(PANEL.assign(worker="anyone"))
    expected = {
        "ordinal alpha": library_alpha(PANEL),
        "quadratic kappa": library_alpha(PANEL, "interval"),
        **{name: icc for name, icc in library_icc(PANEL).items() if name not in TWO_WAY},
    }
    assert table["estimate"][list(expected)].to_dict() == pytest.approx(expected)
    assert table.index[table["estimate"].isna()].tolist() == TWO_WAY
    assert table.index[table["note"] != ""].tolist() == TWO_WAY


def test_alpha_pairs_only_labels_from_different_raters():
    frame = REPEATED.assign(w=1 / REPEATED.groupby(["item", "worker"])["label"].transform("size"))
    margins = frame.groupby("label")["w"].sum()
    frame["rank"], n = frame["label"].map(margins.cumsum() - margins / 2), margins.sum()
    pairs = frame.merge(frame, how="cross")
    apart = pairs["w_x"] * pairs["w_y"] * (pairs["rank_x"] - pairs["rank_y"]) ** 2
    observed = apart[pairs.eval("item_x == item_y and worker_x != worker_y")].sum() / (4 - 1)
    expected = 1 - observed / (apart.sum() / (n - 1))
    assert agreement(REPEATED).at["ordinal alpha", "estimate"] == pytest.approx(expected)


def test_labels_that_are_all_doubled_agree_as_much_as_before():
    once = cg.read_ratings(SPARSE)
    codes = (np.tile(x, 2) for x in (once.item_codes, once.worker_codes, once.grade_codes))
    twice = from_codes(once.items, once.workers, once.scale, tuple(codes))
    pd.testing.assert_frame_equal(agreement(twice), agreement(once))


def test_reading_options_are_passed_on(tmp_path):
    words = ["awful", "poor", "fair", "good", "excellent"]
    frame = REPEATED.assign(label=np.array(words)[REPEATED["label"] - 1])
    frame.to_csv(tmp_path / "labels.csv", index=False)
    from_file = agreement(tmp_path / "labels.csv", words, repeats="first")
    pd.testing.assert_frame_equal(from_file, agreement(PANEL))


@pytest.mark.parametrize(("frame", "exact"), [(PANEL, 6), (REPEATED, 6), (SPARSE, 4)])
def test_the_jackknife_equals_leaving_each_item_out(frame, exact, monkeypatch):
    seen = []
    monkeypatch.setattr(module, "_summarise", lambda v, *_: seen.append(v) or module._Row())
    ratings = cg.read_ratings(frame[frame.duplicated("item", keep=False)])
    agreement(ratings)
    quick = np.array(seen)[:exact, 1:]
    for item in range(len(ratings.items)):
        seen.clear()
        agreement(keep_labels(ratings, ratings.item_codes != item))
        assert [values[0] for values in seen[:exact]] == pytest.approx(quick[:, item])


def test_intervals_cover_nine_times_in_ten():
    everything = cg.simulate(15_000, 12, labels_per_item=4).ratings
    truth = agreement(everything)["estimate"]
    samples = (keep_labels(everything, everything.item_codes // 50 == i) for i in range(300))
    held = pd.DataFrame([truth.between(t["lower"], t["upper"]) for t in map(agreement, samples)])
    these_raters = held.drop(columns=["ICC(A,1)", "ICC(A,k)"]).mean().to_numpy()
    assert these_raters == pytest.approx(0.9, abs=3 * np.sqrt(0.9 * 0.1 / 300))


@pytest.mark.parametrize("n_raters", [2, 3, 10])
def test_the_interval_for_absolute_agreement_holds_for_other_raters(n_raters):
    def panel(rng):
        label = rng.normal(size=(200, 1)) + rng.normal(
            rng.normal(0, 0.6, n_raters), 0.7, (200, n_raters)
        )
        item, worker = np.indices(label.shape).reshape(2, -1)
        grade = np.rint(4 * label + 24).clip(0, 48).astype(int).ravel()
        return from_codes(range(200), range(n_raters), range(49), (item, worker, grade))

    rows = [agreement(panel(np.random.default_rng(seed))).loc["ICC(A,1)"] for seed in range(200)]
    truth = 1 / (1 + 0.6**2 + 0.7**2)
    held = np.mean([row["lower"] <= truth <= row["upper"] for row in rows])
    assert held == pytest.approx(0.9, abs=3 * np.sqrt(0.9 * 0.1 / 200))


@pytest.mark.parametrize(
    ("rows", "estimate", "note"),
    [
        ([[1, None], [None, 2], [3, None]], np.nan, "Needs two items"),
        ([[1], [2], [3]], np.nan, "Needs two items"),
        ([[1, 2, 3]], np.nan, "Needs two items"),
        ([[2, 2], [2, 2], [5, None]], np.nan, "Every label is the same"),
        ([[1, 1], [2, 2], [4, 4], [4, 4]], 1, "gives the same value"),
        ([[1, 1], [1, 1], [1, 1], [4, 4]], 1, "rests on a single item"),
    ],
)
def test_degenerate_data_gets_a_reason(rows, estimate, note):
    table = agreement(long(rows), SCALE)
    assert table["estimate"].tolist() == pytest.approx([estimate] * 9, nan_ok=True)
    assert table[["lower", "upper"]].isna().all(axis=None)
    assert table["note"].str.contains(note).all()


@settings(max_examples=100)
@given(st.lists(st.tuples(*[st.integers(0, n) for n in (4, 3, 2)]), min_size=1, max_size=20))
def test_any_small_table_gives_ordered_numbers_or_a_reason(triples):
    table = agreement(from_codes(range(5), range(4), range(3), tuple(np.array(triples).T)))
    assert not np.isinf(table[["estimate", "lower", "upper"]]).any(axis=None)
    assert (table["note"][table.isna().any(axis=1)] != "").all()
    assert table.dropna().eval("lower <= estimate <= upper <= 1").all()


def test_it_imports_neither_pymc_nor_numba():
    code = (
        "import sys, crowdgrade as cg; from crowdgrade.results.agreement import agreement;"
        "agreement(cg.simulate().ratings); assert not {'pymc', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
