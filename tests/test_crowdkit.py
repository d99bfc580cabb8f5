import pickle
import uuid

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import crowdgrade as cg

WORDS = ["bad", "poor", "fair", "good"]
CROWD = cg.simulate(150, 8, scale=4, random_seed=3)
DATA = CROWD.ratings.to_frame().rename(columns={"item": "task"}).astype({"label": int})
SHORT = {"draws": 20, "tune": 10, "chains": 2, "cores": 1}
PLAIN = cg.CrowdGrade("ds-em").fit(DATA)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:crowdkit.*")


@pytest.fixture(scope="module")
def theirs():
    return pytest.importorskip("crowdkit.aggregation").DawidSkene().fit(DATA)


@pytest.fixture(scope="module")
def default():
    with pytest.warns(UserWarning, match="Do not rely on this fit") as caught:
        estimator = cg.CrowdGrade(**SHORT).fit(DATA, true_labels=CROWD.truth[:30])
    assert caught[-1].filename == __file__
    return estimator


def test_results_are_laid_out_as_in_crowd_kit(default, theirs):
    for name in ("labels_", "probas_", "errors_"):
        ours, expected = getattr(default, name).sort_index(), getattr(theirs, name).sort_index()
        assert ours.index.names == expected.index.names
        assert set(expected.index) <= set(ours.index)  # it leaves out labels that were never given
    assert (default.labels_.name, default.labels_.dtype) == ("agg_label", theirs.labels_.dtype)
    assert_index_equal(default.probas_.columns, theirs.probas_.columns.sort_values())
    assert (default.skills_.name, default.skills_.index.name) == ("skill", "worker")


def test_errors_have_the_true_grade_in_the_columns(default, theirs):
    np.testing.assert_allclose(default.errors_.groupby("worker").sum(), 1, rtol=1e-5)
    assert default.errors_.loc[("worker1", 2), 3] == pytest.approx(
        default.fit_.confusion.loc[("worker1", 3, 2), "probability"]
    )
    transposed = PLAIN.errors_.stack().rename_axis([None] * 3).unstack(1)
    gap, wrong_gap = (
        (errors.rename_axis(["worker", "label"]) - theirs.errors_).abs().stack().mean()
        for errors in (PLAIN.errors_, transposed)
    )
    assert gap < 0.03 < wrong_gap / 2


def test_the_same_method_gives_crowd_kits_answers(theirs):
    from crowdkit.aggregation import MajorityVote

    assert PLAIN.labels_.eq(theirs.labels_).mean() > 0.95
    shares = cg.CrowdGrade("majority").fit_predict_proba(DATA)
    assert_frame_equal(shares, MajorityVote().fit_predict_proba(DATA), check_like=True)


def test_crowd_kits_metrics_take_the_estimator(theirs):
    from crowdkit.metrics.data import consistency, uncertainty
    from crowdkit.metrics.workers import accuracy_on_aggregates

    by_task = consistency(DATA, aggregator=cg.CrowdGrade("ds-em"), by_task=True)
    assert len(by_task) == 150
    assert by_task.mean() == pytest.approx(consistency(DATA, PLAIN.skills_), abs=0.1)
    entropy = uncertainty(DATA, aggregator=cg.CrowdGrade("ds-em"))
    assert 0 < entropy == uncertainty(DATA, PLAIN.skills_)
    accuracy = accuracy_on_aggregates(DATA, aggregator=cg.CrowdGrade("ds-em"), by="worker")
    assert (accuracy - PLAIN.skills_).abs().max(skipna=False) < 0.1


def test_true_labels_are_kept_by_every_method(default):
    assert default.labels_[:30].tolist() == CROWD.truth[:30].tolist()
    assert default.labels_.tolist() == default.fit_.items["grade"].tolist()
    wrong, estimator = 5 - PLAIN.labels_[:3], cg.CrowdGrade("ds-em")
    assert_series_equal(estimator.fit_predict(DATA, wrong)[:3], wrong)
    assert estimator.fit_predict_proba(DATA, true_labels=wrong).iloc[0][wrong.iloc[0]] == 1
    assert_series_equal(estimator.fit_predict(DATA, wrong[:0]), PLAIN.labels_)


@pytest.mark.parametrize(
    ("grades", "dtype", "scale"),
    [
        ([1, 2, 3, 4], "int8", None),
        ([1, 2, 3, 4], "Int64", None),
        ([1, 2, 3, 4], "float64", None),
        ([0.1, 0.2, 0.3, 0.4], "float32", None),
        (["1", "2", "3", "4"], "string", None),
        (["01", "02", "03", "04"], object, None),
        ([word.upper() for word in WORDS], object, WORDS),
        (WORDS, pd.CategoricalDtype(WORDS, ordered=True), None),
        (WORDS, pd.CategoricalDtype(sorted(WORDS)), WORDS),
    ],
)
def test_labels_keep_their_type(grades, dtype, scale):
    def spell(labels):
        return labels.map(dict(enumerate(grades, start=1))).astype(dtype)

    estimator = cg.CrowdGrade("ds-em", scale).fit(DATA.assign(label=spell(DATA["label"])))
    assert_series_equal(estimator.labels_, spell(PLAIN.labels_))
    assert estimator.probas_.columns.tolist() == spell(pd.Series([1, 2, 3, 4])).tolist()
    assert_index_equal(estimator.errors_.columns, estimator.probas_.columns)


@pytest.mark.parametrize(
    ("labels", "scale", "expected"),
    [
        ([True, False, True], None, [False, True]),
        (["1", "3", "3"], None, ["1", "2", "3"]),
        ([1, 2, 2], [1, 1.5, 2], [1.0, 1.5, 2.0]),
        (pd.Categorical(["bad", "good", "good"]), WORDS, WORDS),
    ],
)
def test_the_columns_hold_the_whole_scale(labels, scale, expected):
    data = pd.DataFrame({"task": 0, "worker": ["a", "b", "c"], "label": labels})
    columns = cg.CrowdGrade("majority", scale).fit_predict_proba(data).columns.tolist()
    assert [(type(x), x) for x in columns] == [(type(x), x) for x in expected]


@pytest.mark.parametrize(
    "convert",
    [
        lambda n: n.astype("int32"),
        lambda n: n.astype(float),
        lambda n: n.map(" {:03} ".format),
        lambda n: n.astype(str).astype("category"),
        lambda n: pd.to_datetime(n, unit="D"),
        lambda n: n.map(lambda i: uuid.UUID(int=i)),
        lambda n: n.map(lambda i: ("query", i)),
    ],
)
def test_ids_keep_their_type(convert):
    tasks, workers = (convert(pd.Series(DATA[c].factorize()[0])) for c in ("task", "worker"))
    estimator = cg.CrowdGrade("ds-em").fit(DATA.assign(task=tasks, worker=workers))
    assert estimator.labels_.index.dtype == tasks.dtype
    assert estimator.skills_.index.dtype == workers.dtype
    expected = dict(zip(tasks, PLAIN.labels_[DATA["task"]], strict=True))
    assert estimator.labels_.to_dict() == expected


def test_other_columns_and_the_order_of_rows_do_not_matter():
    data = DATA.assign(item="x", rating=7).sample(frac=1, random_state=0)
    before = data.copy()
    assert_frame_equal(cg.CrowdGrade("ds-em").fit_predict_proba(data), PLAIN.probas_)
    assert_frame_equal(data, before)


def test_a_fitted_estimator_pickles(default):
    copy = pickle.loads(pickle.dumps(default))
    assert_frame_equal(copy.fit_.items, default.fit_.items)
    assert repr(copy).startswith("CrowdGrade(model='auto', scale=None, draws=20")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: cg.CrowdGrade(100), "model must be one of"),
        (lambda: cg.CrowdGrade(n_iter=100), "no setting 'n_iter'"),
        (lambda: cg.CrowdGrade().fit("labels.csv"), "must be a DataFrame"),
        (lambda: cg.CrowdGrade().fit(DATA.drop(columns="task")), "lacks 'task'"),
        (lambda: cg.CrowdGrade().fit(DATA[:0]), "no rows|empty|no labels"),
        (lambda: cg.CrowdGrade().fit(DATA.assign(label="good")), "order is unknown"),
        (lambda: cg.CrowdGrade().fit(DATA, pd.Series({"item1": 9})), "not on the scale"),
    ],
)
def test_bad_input_is_refused(action, message):
    with pytest.raises(cg.InputError, match=message):
        action()
