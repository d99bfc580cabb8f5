import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main


@pytest.mark.parametrize(
    ("new", "old", "verdict", "status"),
    [("bad", "old", "Worse", 3), ("old", "bad", "No worse", 0), ("same", "old", "Cannot tell", 4)],
)
def test_each_verdict_has_its_own_exit_status(fits, new, old, verdict, status, tmp_path):
    fits.later.save(path := tmp_path / "fit.nc")
    result = CliRunner().invoke(main, ["gate", str(path), "--new", new, "--old", old])
    assert (result.exit_code, result.output.split(".")[0]) == (status, verdict)
    assert "No person rated 'bad'" in result.output


def test_the_ratings_that_it_asks_for_settle_it(fits):
    gate = fits.later.gate("same", "old", margin=0.35)
    assert gate.verdict == "cannot tell"
    assert gate.p_settled >= 0.8
    assert gate.more_ratings.get("old", 0) <= gate.more_ratings["same"] <= 80  # one an item
    more = fits.truth("same", range(gate.more_ratings["same"]))
    after = fits.later.update(**more, cores=1, progressbar=False).gate("same", "old", margin=0.35)
    assert (after.verdict, after.more_ratings) == ("no worse", {})


def test_a_fit_that_failed_its_diagnosis_passes_nothing(week, quick_fit):
    fit = quick_fit(week.judges, groups="system", draws=10)
    gate = fit.gate("old", "bad")
    assert gate.lower > 0
    assert gate.verdict == "cannot tell"
    assert "Do not rely" in str(gate)


def test_bad_questions_are_refused(fits):
    for cause, question in {"two different": ("new", "old"), "margin": ("bad", "old", -1)}.items():
        with pytest.raises(cg.InputError, match=cause):
            fits.later.gate(*question)


def test_a_baseline_decides_nothing(week):
    with pytest.warns(UserWarning, match="too narrow"):
        fit = cg.fit(week.judges, groups="system", model="mean")
    gate = fit.gate("bad", "old")
    assert (gate.upper < -1, gate.verdict, "too narrow" in str(gate)) == (True, "cannot tell", True)
    assert set(fit.contrasts["reason"]) == {"overconfident model"}
