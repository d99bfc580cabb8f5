"""A fit described in one paragraph, for the methods section of a paper."""

import json
from typing import Any

import numpy as np

from crowdgrade.data.wording import count
from crowdgrade.inference.diagnosis import MAX_R_HAT, MIN_ESS
from crowdgrade.methods.interface import Method
from crowdgrade.results.for_arviz import crowd_posterior
from crowdgrade.storage.layout import Record

_CHEN = "the ordinal model of Chen et al. (2017)"
_MODELS = {
    "auto": f"a variant of {_CHEN} whose boundaries between grades are fixed from the labels",
    "rank1": f"{_CHEN}, with rank-1 boundaries between the grades",
    "full-rank": f"{_CHEN}, with full-rank boundaries between the grades",
    "dawid-skene": "a Bayesian form of the confusion-matrix model of Dawid and Skene (1979)",
    "majority": "each item's most frequent label",
    "median": "each item's median label",
    "mean": "each item's mean label",
    "ds-em": "the confusion-matrix model of Dawid and Skene (1979), fitted by EM",
    "crowdsvm": "G-CrowdSVM (Tian and Zhu 2015)",
    "minimax-entropy": "ordinal minimax conditional entropy (Zhou et al. 2014)",
}
WORKS = {
    "Abril-Pla et al. 2023": "Abril-Pla et al. (2023). PyMC: a modern, and comprehensive "
    "probabilistic programming framework in Python. PeerJ Computer Science 9, e1516.",
    "Chen et al. (2017)": "Chen, Zhang, Lin, Huang and Heng (2017). Learning to aggregate ordinal "
    "labels by maximizing separating width. ICML.",
    "Dawid and Skene (1979)": "Dawid and Skene (1979). Maximum likelihood estimation of observer "
    "error-rates using the EM algorithm. Applied Statistics 28, 20-28.",
    "Neal 2003": "Neal (2003). Slice sampling. Annals of Statistics 31, 705-767.",
    "Tian and Zhu 2015": "Tian and Zhu (2015). Max-margin majority voting for learning from "
    "crowds. NIPS.",
    "Vehtari et al. 2021": "Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence "
    "of MCMC. Bayesian Analysis 16, 667-718.",
    "Zhou et al. 2014": "Zhou, Liu, Platt and Meek (2014). Aggregating ordinal labels from crowds "
    "by minimax conditional entropy. ICML.",
}


def methods_paragraph(record: Record, method: Method) -> str:
    """Return the paragraph and then the works that it cites, from what the fit has recorded."""
    sentences = _model(record)
    if crowd_posterior(record, method) is not None:
        sentences += [
            *_priors(record),
            *_true_grade(record),
            _sampler(record),
            _diagnostics(record, method),
        ]
    elif not method.diagnose(record).ok:
        sentences.append("The method failed its checks, so the results are provisional.")
    versions = {"crowdgrade": record.tree.attrs["crowdgrade_version"]}
    versions |= json.loads(record.tree.attrs.get("versions", "{}"))
    sentences.append(f"We used {listed([f'{name} {v}' for name, v in versions.items()])}.")
    text = " ".join(sentences)
    cited = [reference for key, reference in WORKS.items() if key in text]
    return "\n\n".join(filter(None, [text, "\n".join(cited)]))


def _model(record: Record) -> list[str]:
    ratings, name = record.ratings, record.settings["model"]
    sentences = [
        f"We estimated the grades of {count(len(ratings.items), 'item')} on a "
        f"{len(ratings.scale)}-point scale from {count(len(ratings), 'label')} by "
        f"{count(len(ratings.workers), 'rater')}, using {_MODELS.get(name, name)}."
    ]
    if known := int((record.gold >= 0).sum()):
        drawn = {"random": ", taken to be a random sample", "chosen": ", not chosen at random"}
        how = drawn.get(record.settings.get("gold_selection", ""), "")
        sentences.append(f"The true grade was known for {count(known, 'item')}{how}.")
    if added := record.settings.get("added"):
        sentences.append(f"We extended the model with {listed(added)}.")
    if replaced := record.settings.get("replaced"):
        sentences.append(f"We replaced {listed(replaced)} with our own.")
    return sentences


def _priors(record: Record) -> list[str]:
    if (priors := record.settings.get("priors")) is None:
        return ["The priors were that model's defaults."]
    decay, constants = priors["decay"], record.tree["constant_data"]
    shape = (
        "symmetric" if decay == 1 else f"falling by a factor of {decay:g} a grade from the truth"
    )
    tuned = (
        f"tuned for {count(n, 'sweep')} and then fixed"
        if (n := record.settings["adapt"])
        else "fixed"
    )
    if priors["confusion"] == "learned":
        rows = "whose strength and band around the truth were fitted to the labels"
    elif priors["confusion"] == "tuned":
        rows = f"{shape}, whose concentration for each rater was {tuned}"
    else:
        rows = f"worth {priors['confusion']:g} labels, {shape}"
    sentences, replaced = [], set(record.settings.get("replaced", ()))
    if replaced.isdisjoint(("confusion", "worker_concentration")):
        sentences.append(f"Each row of a rater's confusion matrix had a Dirichlet prior {rows}.")
        if record.prior_counts.any():
            sentences.append("Counts of some raters' earlier labels were added to it.")
    if replaced.isdisjoint(("prevalence", "item_difficulty")):
        sentences.append(
            "All grades were equally likely beforehand."
            if priors["prevalence"] == "item"
            else f"The prevalence of the grades had a Dirichlet({priors['prevalence']:g}) prior."
        )
    hinge = f"the hinge loss had the weight λ2 = {priors['hinge_strength']:g}"
    if _free_boundaries(record):
        centre = (
            "centred on the median label, with raters weighted by their agreement, and a strength "
            f"that grew with the number of labels (anchor {priors['anchor']:g}, "
            if priors["anchor"]
            else "centred on zero ("
        )
        sentences.append(
            f"The boundaries' weights had normal priors {centre}λ1 = {priors['penalty']:g}), "
            f"and {hinge}."
        )
    elif "worker_weight" in constants:
        rule = "median" if record.settings["kind"] == "panel" else "mean"
        sentences.append(f"The boundaries followed a weighted {rule} of the labels, and {hinge}.")
    return sentences


def _true_grade(record: Record) -> list[str]:
    if record.fallback:
        return [
            "The labels did not identify that model's grades, so the reported ones rest on each "
            "item's weighted mean label instead."
        ]
    if record.format == 1 and not np.allclose(record.probabilities, record.model_probabilities):
        return ["Its probabilities were averaged with a consensus, and calibrated on any gold."]
    if record.truth == "crowd":
        return ["We report that model's posterior, which takes raters' errors to be independent."]
    scales = record.settings["priors"]["true_grade"]
    given = ", ".join(f"{name} {x:g}" for name, x in scales.items() if x is not None)
    source = "fitted to the known grades" if record.truth == "gold" else "left at its prior"
    used = "mixed its posterior with" if record.tree["truth_model"].attrs["prior_trust"] else "used"
    sentences = [
        f"To allow for errors that raters share, we {used} an ordinal regression of the true grade "
        f"on the crowd's readings, {source} (prior settings: {given})."
    ]
    if "group_noise" in record.settings["terms"]:
        sentences.append(
            "Each group had its own noise, and an effect with a Student's t prior of learned scale."
        )
    if "slice_effect" in record.settings["terms"]:
        sentences.append("Each slice, and each group within it, had a partly pooled effect.")
    return sentences


def _sampler(record: Record) -> str:
    settings, steps = record.settings, "Gibbs steps"
    if _free_boundaries(record):
        steps += (
            ", with the boundaries set to their conditional mean,"
            if settings["boundaries"] == "optimize"
            else " and slice sampling (Neal 2003)"
        )
    length = f"{count(settings['chains'], 'chain')} of {count(settings['draws'], 'draw')}"
    if "sweeps" in settings:
        length += (
            f" after {settings['tune']:,} of burn-in, with {count(settings['sweeps'], 'sweep')} a "
            f"draw and the seed {settings['random_seed']}"
        )
    if settings.get("added"):
        length += ", with PyMC's own samplers for any added variables"
    return f"We sampled by {steps} in PyMC (Abril-Pla et al. 2023): {length}."


def _diagnostics(record: Record, method: Method) -> str:
    diagnosis = method.diagnose(record)
    r_hat, ess = diagnosis.summary["r_hat"].max(), diagnosis.summary["ess_bulk"].min()
    if np.isnan(r_hat):
        return "Convergence could not be measured."
    figures = (
        f"Over {len(diagnosis.summary)} summaries of the posterior, the largest R-hat (Vehtari et "
        f"al. 2021) was {r_hat:.3f} and the smallest bulk effective sample size {ess:,.0f}, and "
        f"the chains disagreed on the grades of {diagnosis.disputed:.1%} of the items."
    )
    limits = f"(which include R-hat at most {MAX_R_HAT} and a sample size of at least {MIN_ESS})"
    if diagnosis.ok:
        return f"{figures} The fit passed its convergence checks {limits}."
    return f"{figures} The fit failed its convergence checks {limits}, so it is provisional."


def _free_boundaries(record: Record) -> bool:
    return "boundary_norm" in record.tree["monitor"]


def listed(words: list[Any]) -> str:
    *first, last = map(str, words)
    return f"{', '.join(first)} and {last}" if first else last
