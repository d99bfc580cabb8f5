import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from tests.findings import said


def study(seed, drop=0.0, flattery=0.0):
    """System a leads b by 0.3 in eight languages, but for a ``drop`` in the first."""
    rng, item = np.random.default_rng(seed), np.arange(960)
    system, language = item % 2, item // 2 % 8
    odd = (system == 0) & (language == 0)
    latent = 0.3 * (system == 0) - drop * odd + rng.normal(0, 0.3, 8)[language]
    latent += rng.normal(3, 0.7, len(item))
    truth, said = (np.rint(x).clip(1, 5).astype(int) for x in (latent, latent + flattery * odd))
    table = {"item": item, "worker": "judge", "label": said, "language": language}
    return pd.DataFrame(table).assign(system=np.array(["a", "b"])[system]), pd.Series(truth)


def exact(table, **settings):
    return cg.fit(
        table, table["label"], model="mean", groups="system", slices="language", **settings
    )


def test_equal_slices_are_pooled_and_seldom_flagged():
    tables = [exact(study(seed)[0]).slices.xs("a", level="group") for seed in range(8)]
    assert pd.concat(tables)["differs"].mean() <= 0.03  # separate tests would flag a tenth
    unpooled = 0.76 * (2 / 60) ** 0.5
    assert np.sqrt(((pd.concat(tables)["lead"] - 0.3) ** 2).mean()) < 0.7 * unpooled


def test_the_odd_slice_is_named_on_a_scale_of_either_direction():
    table, _ = study(0, drop=1.0)
    fit, backwards = exact(table), exact(table.assign(label=6 - table["label"]), scale="5..1")
    assert fit.slices["differs"][0].all()
    assert fit.slices["differs"].drop(0).mean() <= 1 / 7  # a 90% interval can miss
    assert fit.slices.loc[(0, "a"), "lead_lower"] < -0.7 < fit.slices.loc[(0, "a"), "lead_upper"]
    assert fit.slices["rank"].xs("a", level="group").tolist() == [2, *[1] * 7]
    assert "the whole: '0' (" in said(fit, "slices_differ")
    np.testing.assert_allclose(backwards.slices["lead"], fit.slices["lead"], atol=1e-6)
    np.testing.assert_allclose(backwards.slices["mean"], 6 - fit.slices["mean"], atol=1e-6)


@pytest.mark.parametrize("kind", ["gold", "reference"])
def test_people_show_a_drop_that_the_judge_hides(kind, quick_fit, tmp_path):
    table, truth = study(1, drop=1.5, flattery=1.5)
    given = {kind: truth.sample(320, random_state=0), "groups": "system", "slices": "language"}
    quick_fit(table, **given, draws=100).save(tmp_path / "fit.nc")
    fit = cg.load(tmp_path / "fit.nc")
    assert fit.slices.loc[(0, "a"), "lead_upper"] < -0.3
    assert len(fit.predict(table[:20], groups="system")) == 20


def test_a_group_that_a_slice_lacks_leaves_no_lead_there():
    table, _ = study(0)
    alone = exact(
        table.query("language > 0 or system == 'a'")
        .reset_index(drop=True)
        .assign(item=lambda x: x.index)
    ).slices.loc[0]
    assert alone[["lead", "departure"]].isna().all(axis=None)
    assert (alone["items"].tolist(), alone["differs"].tolist()) == ([60], [False])


def test_slices_need_groups_and_items():
    table, _ = study(0)
    with pytest.raises(cg.InputError, match="--groups"):
        cg.fit(table, model="mean", slices="language")
    with pytest.raises(cg.InputError, match="Merge some slices"):
        cg.fit(table, model="mean", groups="system", slices=table["item"] // 4)
    assert not hasattr(cg.fit(table, model="mean", groups="system"), "slices")
