from importlib.metadata import version

import pytest

import crowdgrade as cg
from crowdgrade.methods.registry import MODELS

CROWD = cg.simulate(40, 4, labels_per_item=3, scale=3, mix={"expert": 1})


def test_it_reports_a_converged_fit(fitted):
    text, summary = fitted.methods(), fitted.diagnose().summary
    assert "300 items on a 4-point scale from 1,800 labels by 20 raters" in text
    assert f"4 chains of {fitted.settings['draws']} draws" in text
    assert f"was {summary['r_hat'].max():.3f}" in text
    assert "passed its convergence checks" in text
    assert "errors that raters share" in text
    assert f"crowdgrade {cg.__version__}" in text
    assert f"PyMC {version('pymc')}" in text


def test_it_owns_up_to_a_failed_fit_and_states_the_priors_used(quick_fit, tmp_path):
    priors = cg.Priors("ordinal", confusion=5, anchor=0.5)
    fit = quick_fit(CROWD.ratings, model="rank1", priors=priors, hinge_strength=0.7)
    text, references = fit.methods().split("\n\n")
    for words in ("worth 5 labels", "anchor 0.5", "λ2 = 0.7", "failed its", "to be independent"):
        assert words in text
    assert [line.split()[0] for line in references.splitlines()] == [
        "Abril-Pla",
        "Chen,",
        "Neal",
        "Vehtari,",
    ]
    fit.save(tmp_path / "fit.nc")
    assert cg.load(tmp_path / "fit.nc").methods() == fit.methods()


@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_described(quick_fit, model):
    text = quick_fit(CROWD.ratings, model=model, draws=2, tune=0, adapt=1).methods()
    assert f"using {model}." not in text
    assert ("hinge" in text) == (model in ("auto", "rank1", "full-rank"))
    assert ("PyMC (" in text) == (model in ("auto", "rank1", "full-rank", "dawid-skene"))
