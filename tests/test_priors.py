import json

import numpy as np
import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main
from crowdgrade.data.tallies import per_item
from crowdgrade.models.crowd.boundaries import vote_table
from crowdgrade.models.crowd.extension import origin_of
from crowdgrade.models.crowd.priors import decaying_band

CROWD = cg.simulate(60, 6, scale=4, random_seed=3)


def spec(model="rank1", **settings):
    return origin_of(cg.build_model(CROWD.ratings, model, **settings)).spec


def test_they_print_as_the_code_that_makes_them():
    for priors in (cg.Priors(), cg.Priors("paper"), cg.Priors(decay=0.2, true_grade={"shift": 1})):
        assert eval(repr(priors), {"Priors": cg.Priors}) == priors


def test_what_is_left_out_is_the_models_own():
    paper, changed = spec(), spec(priors=cg.Priors(prevalence=3))
    assert (paper.confusion_shape == 1).all()
    assert paper.tuned == ("worker_concentration", "item_concentration")
    assert (changed.prevalence, changed.tuned) == (3, ("worker_concentration",))
    assert all(factor.anchor_strength is None for factor in changed.boundaries)
    auto, changed = spec("auto"), spec("auto", priors=cg.Priors(true_grade={"shift": 0.5}))
    np.testing.assert_array_equal(auto.confusion_shape, changed.confusion_shape)


def test_they_are_saved_and_reproduce_the_fit(quick_fit, tmp_path):
    priors = cg.Priors("ordinal", confusion=3, true_grade={"shift": 0.3})
    fit = quick_fit(CROWD.ratings, model="rank1", priors=priors, penalty=2, draws=5, tune=0)
    fit.save(tmp_path / "fit.nc")
    saved = cg.load(tmp_path / "fit.nc").priors
    assert (saved.confusion, saved.penalty, saved.true_grade["shift"]) == (3, 2, 0.3)
    again = quick_fit(CROWD.ratings, model="rank1", priors=saved, draws=5, tune=0)
    assert again.probabilities.equals(fit.probabilities)


def test_the_tuning_has_its_own_length(quick_fit):
    def length(**settings):
        fit = quick_fit(CROWD.ratings, model="dawid-skene", draws=2, **settings)
        return int(fit.idata["tuning"]["sweep"][-1]) if "tuning" in fit.idata else None

    assert (length(tune=0), length(tune=9, adapt=7), length(priors="ordinal")) == (300, 7, None)


def test_the_plot_says_that_beta_only_drifts(quick_fit):
    def text(**settings):
        figure = quick_fit(CROWD.ratings, model="dawid-skene", adapt=5, **settings).plot(
            "convergence"
        )
        return [axes.get_xlabel() for axes in figure.axes if axes.get_visible()][-1]

    assert "cannot inform β" in text()
    assert text(priors=cg.Priors(prevalence=1)) == "Tuning sweep"


@pytest.mark.parametrize("n_grades", [2, 5, 50])
def test_the_band_leaves_every_answer_possible(n_grades):
    band = decaying_band(n_grades, 0.4, 8)
    assert band.min() >= 0.1
    assert (band.argmax(axis=1) == np.arange(n_grades)).all()
    assert band[0, 1] / band[0, 0] == pytest.approx(0.4)


def test_both_ranks_are_anchored_to_the_same_votes_at_the_same_cost():
    rank1, full = (spec(model, priors="ordinal") for model in ("rank1", "full-rank"))
    centres = [vote_table(s.boundaries, s.start(), s.vote_shape) for s in (rank1, full)]
    np.testing.assert_allclose(*centres)
    (weights, scores), (votes,) = rank1.boundaries, full.boundaries
    np.testing.assert_allclose(
        weights.anchor_strength, (votes.anchor_strength * scores.value**2).sum(axis=1)
    )
    np.testing.assert_allclose(
        votes.anchor_strength.sum(axis=(0, 1)), 2 * (per_item(CROWD.ratings) ** 2).sum()
    )


def test_chains_start_well_apart_under_ordinal_priors():
    def moved(priors):
        chosen, rng = spec(priors=priors), np.random.default_rng(0)
        low, high = (chosen.start(rng, place)["true_grade"] for place in (0, 1))
        return (high - low).mean()

    assert abs(moved("paper")) < 0.2 < 1 < moved("ordinal")


def test_dawid_and_skenes_anaesthetists(real_data):
    """The prevalence is the one that R's rater publishes."""
    ratings = cg.datasets.load(real_data / "crowd/anesthesia").ratings
    fit = cg.fit(ratings, model="dawid-skene", priors="ordinal", progressbar=False)
    assert fit.diagnose().ok
    np.testing.assert_allclose(fit.probabilities.mean(), [0.376, 0.407, 0.143, 0.074], atol=0.06)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base": "flat"}, "'paper', 'ordinal'"),
        ({"confusion": 0}, "confusion must be a number from"),
        ({"confusion": "item"}, "'tuned' or 'learned'"),
        ({"decay": 1.5}, "from 0 to 1"),
        ({"anchor": float("nan")}, "anchor"),
        ({"prevalence": [1, 2]}, "prevalence"),
        ({"penalty": 0}, "positive"),
        ({"true_grade": {"shove": 1}}, "shift"),
        ({"true_grade": {"shift": -1}}, "shift"),
    ],
)
def test_bad_priors_are_refused(settings, message):
    with pytest.raises(cg.InputError, match=message):
        cg.Priors(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"priors": {"anchor": 1}}, "priors must be"),
        ({"adapt": -1}, "adapt must be"),
        ({"priors": cg.Priors(penalty=2), "penalty": 3}, "Give it once"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(cg.InputError, match=message):
        cg.fit(CROWD.ratings, **settings)


def test_the_command_takes_a_name_or_a_file(tmp_path, monkeypatch):
    def run(priors):
        options = ["--model", "dawid-skene", "--draws", "2", "--tune", "0", "--priors", priors]
        return CliRunner().invoke(main, ["fit", "labels.csv", "--out", "out", *options])

    monkeypatch.chdir(tmp_path)
    CROWD.ratings.to_frame().to_csv("labels.csv", index=False)
    (tmp_path / "good.json").write_text(json.dumps({"base": "ordinal", "decay": 0.2}))
    (tmp_path / "bad.json").write_text('{"decay": 7}')
    assert run("good.json").exit_code == 0
    assert cg.load("out/fit.nc").settings["priors"]["decay"] == 0.2
    for priors, message in (("bad.json", "from 0 to 1"), ("flat", "not paper, ordinal")):
        result = run(priors)
        assert result.exit_code == 2
        assert message in result.stderr


@pytest.mark.parametrize("model", ["rank1", "full-rank"])
@pytest.mark.parametrize(
    ("shape", "boundaries"),
    [((40, 6, 4), "optimize"), ((40, 1, 1), "sample"), ((2, 6, 4), "sample")],
)
def test_ordinal_priors_follow_good_labels_of_any_shape(quick_fit, model, shape, boundaries):
    crowd = cg.simulate(*shape[:2], labels_per_item=shape[2], scale=4, mix={"expert": 1})
    settings = {"priors": "ordinal", "boundaries": boundaries, "draws": 20, "tune": 5, "sweeps": 1}
    fit = quick_fit(crowd.ratings, model=model, **settings)
    assert (fit.items["grade"] == crowd.truth).mean() > 0.7
    assert not fit.settings.get("fallback")
