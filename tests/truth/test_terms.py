"""Terms on their own, without the likelihood of gold."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import crowdgrade as cg
from crowdgrade.data.metadata import Grouping, ItemMetadata
from crowdgrade.models.consensus import fit_consensus
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.predictors import Covariates, RaterVotes, Slopes
from crowdgrade.models.truth.terms import Intercept, LevelEffects, Prior, Scale, Terms
from crowdgrade.storage import truth_layout
from crowdgrade.storage.truth_layout import pack_terms, unpack_terms

RATINGS = cg.simulate(60, 4, labels_per_item=3, scale=4).ratings
CONSENSUS = fit_consensus(RATINGS, np.full(60, -1), np.zeros((4, 4, 4)))
NUMBERS = pd.DataFrame({"length": np.arange(60.0), "heat": 0.7})
GROUPS = Grouping(np.arange(60) % 3, pd.Index(["a", "b", "c"]))
PROMPTS = Grouping.of(np.arange(60) // 3)
METADATA = ItemMetadata({"group": GROUPS, "prompt": PROMPTS}, covariates=NUMBERS)
FEATURES = Features(RATINGS, None, CONSENSUS, METADATA)
SHARED = Scale("shared_scale", 0.5)
TERMS = Terms(
    [
        Intercept("shift", Prior(2.0, mean=1.0)),
        Slopes.of(FEATURES, Prior(np.arange(1.0, 5))),
        Covariates.of(FEATURES, Prior(SHARED)),
        LevelEffects("group_effect", Prior(SHARED, df=3), "group", ["a", "b", "c"]),
        LevelEffects("prompt_effect", Prior(Scale("prompt_scale", 0.1)), "prompt", range(20)),
    ]
)


def prior_draws(n):
    rng = np.random.default_rng(0)
    return TERMS.name(*TERMS.quantiles(rng.random((n, len(TERMS.mean))), rng.random((n, 2))))


def features_with(group=GROUPS.codes, **changes):
    return Features(RATINGS, None, CONSENSUS, replace(METADATA.regrouped(group), **changes))


def test_a_factor_with_many_levels_stays_sparse():
    factor = LevelEffects("prompt_effect", Prior(1.0), "prompt", range(10**9))
    assert factor.matrix(FEATURES, np.array([0, 7, 59])).indices.tolist() == [0, 2, 19]
    dense = TERMS.columns(FEATURES, FEATURES.items)
    np.testing.assert_array_equal(TERMS.matrix(FEATURES, FEATURES.items).toarray(), dense)


def test_terms_may_share_a_scale_in_pymc():
    with pm.Model(coords=TERMS.coords) as model:
        TERMS.declare()
    assert {variable.name for variable in model.free_RVs} == set(TERMS.dims)
    assert [scale.name for scale in TERMS.scales] == ["shared_scale", "prompt_scale"]


def test_a_new_level_is_drawn_from_the_prior_at_the_learned_scale():
    draws = prior_draws(4000)
    opened, more = TERMS.opened(draws, np.random.default_rng(1))
    standard = more["group_effect"][:, 3] / draws["shared_scale"]
    assert stats.kstest(standard, stats.t(3).cdf).pvalue > 0.01
    assert stats.kstest(standard, stats.norm.cdf).pvalue < 0.01
    strangers, first = features_with(group=np.r_[-1, METADATA.group[1:]]), np.arange(2)
    for terms, rows in [(TERMS, [[0, 0, 0], [0, 1, 0]]), (opened, [[0, 0, 0, 1], [0, 1, 0, 0]])]:
        assert terms.columns(strangers, first)[:, terms.places["group_effect"]].tolist() == rows


def test_a_covariate_that_never_varied_has_no_effect():
    assert NUMBERS["heat"].to_numpy().std() > 0  # by rounding
    columns = TERMS.terms[2].columns(features_with(covariates=NUMBERS + 0.1), FEATURES.items)
    assert columns[:, 0].all()
    assert not columns[:, 1].any()


def test_new_items_are_a_group_of_their_own_only_if_they_differ_by_more_than_sampling_error():
    slopes, order = TERMS.terms[1].opened(), FEATURES.mean.argsort()

    def gap(items):
        group = np.where(np.isin(FEATURES.items, items), -1, METADATA.group)
        return slopes.columns(features_with(group=group), items)[0, -1]

    assert gap(order[:1]) == gap(order[::2]) == 0
    worst = order[:25]
    assert FEATURES.mean[worst].mean() - FEATURES.mean.mean() < gap(worst) < -0.4


def test_raters_keep_their_coefficients_among_new_workers():
    votes, known = RaterVotes.of(FEATURES, Prior(1.0)), np.array([3, -1, 0, 1])
    before = votes.columns(FEATURES, FEATURES.items)
    after = votes.columns(Features(RATINGS, None, CONSENSUS, METADATA, known), FEATURES.items)
    np.testing.assert_array_equal(after[..., [3, 0, 1]], before[..., [0, 2, 3]])
    assert not after[..., 2].any()


def test_prior_draws_of_a_truncated_scale_follow_its_declaration():
    scale, levels = Scale("scale", 1.0, most=2.0), np.linspace(0.01, 0.99, 9)
    whole = stats.lognorm(0.7)
    np.testing.assert_allclose(whole.cdf(scale.quantile(levels)) / whole.cdf(2), levels)


def test_a_term_describes_itself():
    shift, _, _, groups, prompts = TERMS
    assert shift.describe() == "an intercept, Normal(1, 2)"
    assert prompts.describe() == (
        "a random effect for each prompt, Normal(0, s) with s ~ LogNormal(log 0.1, 0.7)"
    )
    assert groups.describe({"group": "system"}.get) == (
        "a random effect for each system, Student-t(3, 0, s) with s ~ LogNormal(log 0.5, 0.7)"
    )


def test_a_stored_term_does_not_depend_on_the_names_of_its_class_or_fields(monkeypatch):
    @dataclass
    class Renamed:
        a: str
        b: float
        c: float
        d: float | None

    group = pack_terms(xr.Dataset(), block=Terms([Intercept("shift", Prior(SHARED))]))
    monkeypatch.setitem(truth_layout._STORED, "scale", (Renamed, truth_layout._STORED["scale"][1]))
    monkeypatch.setattr(truth_layout, "Terms", list)
    assert unpack_terms(group)[0]["block"][0].prior.scale == Renamed("shared_scale", 0.5, 0.7, None)


@pytest.mark.parametrize("n", [1, 5])
def test_stored_terms_come_back_whole(n):
    draws = prior_draws(n)
    named = {name: (("sample", *TERMS.dims[name]), x) for name, x in draws.items()}
    group = xr.Dataset(named, {dim: list(labels) for dim, labels in TERMS.coords.items()})
    blocks, again = unpack_terms(pack_terms(group, score=TERMS))
    terms = blocks["score"]
    assert terms.scales == TERMS.scales
    for name in ("mean", "sd", "df", "scale_of"):
        np.testing.assert_array_equal(getattr(terms, name), getattr(TERMS, name))
    np.testing.assert_array_equal(*(t.columns(FEATURES, FEATURES.items) for t in (terms, TERMS)))
    np.testing.assert_array_equal(terms.gather(again), TERMS.gather(draws))
