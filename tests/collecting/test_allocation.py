"""The planner and the draw, against results that are known in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from crowdgrade.data.level import Level
from crowdgrade.results.allocation import Goal, SamplingFrame, allocate, ratings_needed
from crowdgrade.results.batches import draw_items, rounded

Z = stats.norm.ppf(0.95)


def frame_of(prior, variance, size=1e6, noise=1e-9):
    none, ones = np.zeros((len(prior),) * 2), np.ones(len(prior))
    return SamplingFrame(np.diag(prior), none, none, size * ones, ones, variance * ones, noise)


def goal_of(merit, margin, open_choice=False):
    merit, ones = np.array(merit, float), np.ones(len(merit))
    rivals = np.arange(len(merit)) > 0
    return Goal(merit, 0, rivals, margin, Level(), Z * ones, Z * ones, None, 0 * ones, open_choice)


def test_two_groups_get_neymans_allocation():
    frame = frame_of([100.0, 100.0], np.array([1.0, 9.0]))
    assert allocate(frame, 400, goal_of([0, 0], 0.2)) == pytest.approx([100, 300], rel=0.02)


def test_contenders_get_the_ratings_and_the_rest_a_few():
    n = allocate(frame_of([0.04] * 6, 1.0), 120, goal_of([0, -0.1, -2, -2, -2, -2], 0.2, True))
    assert n[:2].sum() > 108
    assert n[2:] == pytest.approx(2, abs=0.3)  # a tenth of the batch is spread evenly


def test_the_forecast_is_borne_out_in_a_conjugate_normal_study():
    frame, rng = frame_of([0.04, 0.04], 1.0), np.random.default_rng(0)
    n, p = ratings_needed(frame, goal_of([0.05, 0], 0.2), 0.8)
    prior = np.array([0.05, 0])
    seen = rng.normal(rng.normal(prior, 0.2, (20_000, 2)), n**-0.5)
    gap = (25 * prior + n * seen) / (25 + n) @ [1, -1]
    reach = Z * np.sqrt(np.sum(1 / (25 + n)))
    # The forecast itself is a mean over 400 simulated futures.
    assert np.mean((gap - reach > -0.2) | (gap + reach < 0)) == pytest.approx(p, abs=3 * 0.02)
    assert 0.8 <= p < 0.85


def test_ratings_leave_what_is_due_to_the_prompts_and_the_raters():
    frame = replace(
        frame_of([0.05, 0.05], 1.0, 50, 0.5),
        of_prompts=0.02 * np.eye(2),
        of_raters=0.01 * np.eye(2),
    )
    frames = frame, frame.with_new_raters(2), frame.with_new_raters(), frame.with_new_prompts()
    left = [x.after(np.full(2, 9000.0))[0, 0] for x in frames]
    assert left == pytest.approx([0.03, 0.025, 0.02, 0.0], abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 30), min_size=2, max_size=6), st.integers(1, 200), st.booleans())
def test_gold_is_never_asked_of_more_items_than_lack_it(sizes, total, has_goal):
    frame = frame_of([0.1] * len(sizes), 1.0, np.array(sizes), noise=0)
    goal = goal_of(-np.arange(len(sizes)), 0.2, True) if has_goal else None
    n = rounded(allocate(frame, total, goal), np.random.default_rng(total))
    assert n.sum() == min(total, sum(sizes))
    assert ((n >= 0) & (n <= sizes)).all()


@pytest.mark.parametrize("prompts", ["none", "crossed", "uneven"])
def test_within_a_group_every_unrated_item_is_as_likely(prompts):
    group, times, rng = np.repeat([0, 1], 30), np.zeros(60, int), np.random.default_rng(0)
    prompt = {"crossed": np.arange(60) % 30, "uneven": np.sqrt(np.arange(60) % 37).astype(int)}
    given = np.array([6, 12]), group, times, np.arange(60.0), prompt.get(prompts), rng
    picks = [draw_items(*given) for _ in range(1500)]
    rates, p = np.bincount(np.concatenate(picks)) / 1500, np.repeat([0.2, 0.4], 30)
    assert np.abs((rates - p) / np.sqrt(p * (1 - p) / 1500)).max() < 4.5


def test_groups_get_the_same_prompts_and_no_item_is_rated_twice_before_all_once():
    (group, prompt), times = np.divmod(np.arange(90), 30), np.zeros(90, int)
    times[60:65] = 1
    rng = np.random.default_rng(0)
    picks = draw_items(np.array([8, 12, 40]), group, times, 0 * times, prompt, rng)
    first, second = ({*prompt[picks[group[picks] == n]]} for n in (0, 1))
    assert {0, 1, 2, 3, 4} < first < second
    assert np.ptp((times + np.bincount(picks, minlength=90))[60:]) == 1
