"""A fit with reference raters described in one paragraph, for the methods section of a paper."""

import json

from crowdgrade.data.wording import count
from crowdgrade.inference.diagnosis import MAX_R_HAT, MIN_ESS
from crowdgrade.models.truth.terms import Scale
from crowdgrade.results.paragraph import WORKS, listed
from crowdgrade.results.reference.parts import ReferenceParts
from crowdgrade.results.reference.verdict import whose_labels

_OF_ITEMS = {
    "slope": "the judges' weighted mean label",
    "group_slope": "the mean of that in its group",
    "judge_slope": "single judges' departures from the rest",
    "covariate_effect": "its covariates",
    "group_effect": "its group",
    "prompt_effect": "its prompt",
    "criterion_effect": "its criterion",
    "subject_effect": "its subject",
    "slice_effect": "its slice",
    "cell_effect": "its group within that slice",
}
_OF_RATERS = {
    "severity": "a severity",
    "log_consistency": "a consistency",
    "log_stretch": "a spacing of the boundaries",
    **{
        f"{x}_taste": f"a taste for each {x}"
        for x in ("group", "prompt", "criterion", "subject", "slice")
    },
}
_WORKS = {
    "Albert and Chib 1993": "Albert and Chib (1993). Bayesian analysis of binary and polychotomous "
    "response data. Journal of the American Statistical Association 88, 669-679.",
    "Rubin 1981": "Rubin (1981). The Bayesian bootstrap. Annals of Statistics 9, 130-134.",
}


def methods_paragraph(parts: ReferenceParts) -> str:
    """Return the paragraph and then the works that it cites."""
    ratings = parts.record.ratings
    opening = (
        f"We estimated the scores of {count(len(ratings.items), 'item')} on a "
        f"{len(ratings.scale)}-point scale from {whose_labels(parts)}. An item's score is the "
        "label to expect from a new rater of the reference raters' population."
    )
    return with_sources([opening, *model_sentences(parts), *computation(parts)], parts, {})


def with_sources(sentences: list[str], parts: ReferenceParts, works: dict[str, str]) -> str:
    """Add the versions used, and the works cited. ``works`` has any more, by their citations."""
    attrs = parts.record.tree.attrs
    versions = {"crowdgrade": attrs["crowdgrade_version"]} | json.loads(attrs["versions"])
    text = " ".join([*sentences, f"We used {listed([*map(' '.join, versions.items())])}."])
    cited = sorted(work for key, work in (WORKS | _WORKS | works).items() if key in text)
    return "\n\n".join([text, "\n".join(cited)])


def model_sentences(parts: ReferenceParts) -> list[str]:
    """Describe the terms that the fit has, and their priors."""
    settings, (features, spec, _) = parts.record.settings, parts.model

    def present(words: dict[str, str]) -> list[str]:
        return [phrase for term, phrase in words.items() if term in settings["terms"]]

    own = "a latent score and a difficulty" if "log_difficulty" in settings["terms"] else None
    model = f"In a Bayesian ordinal probit model, each item had {own or 'a latent score'}"
    if habits := present(_OF_RATERS):
        model += f", and each reference rater had {listed(habits)}"
    sentences = [f"{model}."]
    if predictors := present(_OF_ITEMS):
        sentences.append(f"An item's latent score was regressed on {listed(predictors)}.")
    if not parts.checked.all():
        sentences.append(f"Reference labels were known for {count(parts.checked.sum(), 'item')}.")
    if features.study.conversions:
        sentences.append("Judges on other scales were converted by matching quantiles.")
    scales: list[Scale] = [scale for terms in vars(spec).values() for scale in terms.scales]
    medians = ", ".join(
        f"{s.name.removesuffix('_scale').replace('_', ' ')} {s.median:g}" for s in scales
    )
    sentences.append(
        "Effects were partly pooled by normal priors, whose scales were log-normal, in units of a "
        f"typical rater's noise (prior medians: {medians})."
    )
    reach = f"central {parts.level} posterior intervals"
    if settings.get("generalize"):
        unit = "items" if features.metadata.prompt is None else "prompts"
        reach += f". Those of groups allow for new {unit}, by the Bayesian bootstrap (Rubin 1981)"
    return [*sentences, f"Intervals are {reach}."]


def computation(parts: ReferenceParts) -> list[str]:
    """Describe the sampler, and how it converged."""
    settings, diagnosis = parts.record.settings, parts.diagnosis
    sampler = (
        "We sampled by Gibbs and Metropolis steps with latent labels (Albert and Chib 1993): "
        f"{count(settings['chains'], 'chain')} of {count(settings['draws'], 'draw')} after "
        f"{settings['tune']:,} of burn-in, with {count(settings['sweeps'], 'sweep')} a draw and "
        f"the seed {settings['random_seed']}."
    )
    r_hat, ess = diagnosis.summary["r_hat"].max(), diagnosis.summary["ess_bulk"].min()
    figures = (
        f"Over {len(diagnosis.summary)} summaries of the posterior, the largest R-hat (Vehtari et "
        f"al. 2021) was {r_hat:.3f} and the smallest bulk effective sample size {ess:,.0f}."
    )
    outcome = (
        f"The fit {'passed' if diagnosis.ok else 'failed'} its convergence checks (which include "
        f"R-hat at most {MAX_R_HAT} and a sample size of at least {MIN_ESS})"
        f"{'' if diagnosis.ok else ', so it is provisional'}."
    )
    return [sampler, figures if r_hat > 0 else "R-hat could not be measured.", outcome]
