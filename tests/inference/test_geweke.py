"""Geweke's (2004) test: alternating a sweep with fresh labels must reproduce the prior."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest

from crowdgrade.data.ratings import from_codes
from crowdgrade.data.tallies import draw_categories
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.models.crowd.declaration import declare
from tests.inference.tiny import RATINGS, concentrations, standard_errors, tiny_spec

DRAWS = 4000


def features(grades, confusion, chances, labels):
    chances = np.broadcast_to(chances, (4, 3))
    right = labels == grades[RATINGS.item_codes]
    rows = confusion[RATINGS.worker_codes, grades[RATINGS.item_codes]]
    return np.r_[
        grades,
        grades[0] == grades[3],
        confusion.ravel(),
        np.square(confusion).sum(axis=(1, 2)),
        chances[np.arange(4), grades],
        right.mean(),
        rows[np.arange(len(labels)), labels],
    ]


@pytest.mark.parametrize("chances", ["item_difficulty", "prevalence"])
def test_sampler_and_declaration_share_one_joint_distribution(chances):
    spec = replace(
        tiny_spec("dawid-skene"), gold=np.full(4, -1), shared_prevalence=chances == "prevalence"
    )
    model = declare(spec)
    pm.set_data(concentrations(spec), model=model)
    variables = [model[name] for name in ("true_grade", "confusion", chances, "rating")]
    drawn = pm.draw(variables, DRAWS, random_seed=0, mode="FAST_COMPILE")
    forward = np.array([features(*values) for values in zip(*drawn, strict=True)])

    rng, chain = np.random.default_rng(0), []
    point = {"true_grade": drawn[0][0], **concentrations(spec)}
    labels = drawn[3][0]
    for _ in range(DRAWS):
        codes = (RATINGS.item_codes, RATINGS.worker_codes, labels)
        ratings = from_codes(RATINGS.items, RATINGS.workers, RATINGS.scale, codes)
        blocks = Conditionals(replace(spec, ratings=ratings))
        point |= blocks.sweep(rng, point)
        point |= blocks.draw_confusion(rng, point)
        draw = blocks.draw_prevalence if spec.shared_prevalence else blocks.draw_difficulty
        point |= draw(rng, point)
        point |= blocks.draw_true_grade(rng, point)
        chain.append(features(point["true_grade"], point["confusion"], point[chances], labels))
        rows = point["confusion"][RATINGS.worker_codes, point["true_grade"][RATINGS.item_codes]]
        labels = draw_categories(rng, rows)

    error = np.hypot(standard_errors(forward), standard_errors(chain))
    assert (np.abs(forward.mean(axis=0) - np.mean(chain, axis=0)) / error).max() < 4.5
