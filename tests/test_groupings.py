"""Groupings are data: their labels, their storage, and what follows from a row in their table."""

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.data.metadata import Grouping, ItemMetadata, crossed_labels
from crowdgrade.data.study import Study
from crowdgrade.methods.description import WORKS, describe_model
from crowdgrade.models.reference.features import JudgeWeights, StudyFeatures
from crowdgrade.storage import layout
from crowdgrade.storage.layout import Record
from crowdgrade.storage.truth_layout import unpack_reference, unpack_truth

CROWD = cg.simulate(48, 6, labels_per_item=6, scale=4, groups=["new", "old"])
PLACE = pd.Series(range(48), CROWD.groups.index)
TABLE = CROWD.ratings.to_frame().assign(
    system=lambda table: table["item"].map(CROWD.groups),
    language=lambda table: table["item"].map(PLACE // 24).map({0: "de", 1: "en"}),
    question=lambda table: "q" + table["item"].map(PLACE // 2).astype(str),
)
COLUMNS = {"groups": "system", "slices": "language", "prompts": "question"}
CELLS = ["de:new", "de:old", "en:new", "en:old"]


@pytest.fixture(scope="module")
def people(quick_fit):
    return quick_fit(TABLE, reference="all", **COLUMNS)


def test_levels_have_the_users_labels(people):
    labels = people.idata["posterior"].to_dataset().indexes
    assert labels["slice"].tolist() == ["de", "en"]
    assert labels["cell"].tolist() == CELLS
    assert labels["prompt"][:2].tolist() == ["q0", "q1"]
    assert labels["rater_and_group"][:3].tolist() == ["worker1:new", "worker1:old", "worker2:new"]


def test_an_interactions_label_names_the_rater_and_criterion_that_it_is_of(quick_fit):
    table = pd.concat(TABLE.assign(aspect=name) for name in ("facts", "fluency"))
    table.loc[(table["worker"] == "worker4") & (table["aspect"] == "fluency"), "label"] = 1
    posterior = quick_fit(table, reference="all", criteria="aspect").idata["posterior"]
    assert posterior["group_taste"].mean(["chain", "draw"]).idxmax().item() == "worker4:fluency"
    assert set(posterior["prompt"].to_numpy()) == set(CROWD.ratings.items)


def test_crossed_labels_are_short_and_distinct():
    first, second = pd.Index(["a", "a:b"]), pd.Index(["b:c", "c", "x" * 999, "x" * 1000])
    labels = crossed_labels(first, second, np.arange(8))
    assert labels.is_unique
    assert labels[1] == "a:c"
    assert labels.str.len().max() < 50


def test_the_users_column_is_kept_through_saving_and_updating(quick_fit, tmp_path):
    quick_fit(TABLE, **COLUMNS).save(tmp_path / "fit.nc")
    fit = cg.load(tmp_path / "fit.nc").update(gold=CROWD.truth[::2], draws=20, progressbar=False)
    record = Record(fit.idata)
    assert [record.metadata.noun(name) for name in ("group", "slice")] == ["system", "language"]
    assert fit.idata["posterior"]["cell"].to_numpy().tolist() == CELLS
    assert fit.idata["truth_gold"]["used_item"].to_numpy().tolist() == [*CROWD.truth.index[::2]]
    text = " ".join(describe_model(record))
    assert "a random effect for each language × system" in text
    assert text.count("Normal(") + text.count("Student-t(") == _n_priors(unpack_truth(fit.idata)[0])


def test_a_grouping_of_single_ratings_is_stored_and_gives_the_reference_labels_their_levels():
    ratings = CROWD.ratings
    session = Grouping(np.arange(len(ratings)) % 3, pd.Index([*"abc"]), "day", "rating")
    tree = layout.assemble(
        ratings, {"constant_data": layout.pack_metadata(ItemMetadata({"session": session}))}, {}
    )
    study = Study(ratings, np.arange(6) == 2)
    features = StudyFeatures(study, JudgeWeights.of(study), layout.unpack_metadata(tree))
    levels = features.levels("session", np.arange(48))
    assert levels.tolist() == session.codes[ratings.worker_codes == 2].tolist()
    assert features.labels("session").tolist() == [*"abc"]


def test_the_description_has_every_term_of_reference_raters(people):
    text = " ".join(describe_model(Record(people.idata)))
    assert text.count("Normal(") == _n_priors(unpack_reference(people.idata)[0])
    assert "each rater × system, Normal(0, s) with s ~ LogNormal(log 0.2, 0.7)" in text
    assert [key for key in WORKS if key in text] == ["Rubin 1981"]


def test_the_description_of_pairs_has_the_terms_that_are_not_stored():
    votes = [(a, b, a < b, p) for a in "xyz" for b in "xyz" if a != b for p in "pq"]
    table = pd.DataFrame(votes, columns=["first", "second", "label", "prompt"])
    table = pd.concat(table.assign(worker=worker) for worker in "abcde")
    priors = cg.Priors(reference={"item": 0.9, "prompt": 0.33, "taste": 0.11})
    short = {"draws": 5, "tune": 5, "chains": 1, "progressbar": False}
    fit = cg.fit_pairs(table, scale=[True, False], priors=priors, **short)
    text = " ".join(describe_model(Record(fit.idata)))
    assert "prompt_effect" not in fit.idata["posterior"]
    assert all(f"LogNormal(log {median}, 0.7)" in text for median in (0.9, 0.33, 0.11))
    assert text.count(" Normal(") + text.count("Student-t(") == len(fit.settings["terms"])
    assert "y:x" in fit.idata["posterior"]["matchup"]


def _n_priors(spec):
    return len(spec.terms.terms) + len(spec.terms.scales)
