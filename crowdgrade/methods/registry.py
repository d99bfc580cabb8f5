"""The names that ``model=`` takes. Nothing heavy is imported, so ``--help`` can list them."""

from crowdgrade.errors import InputError

BAYESIAN = ("auto", "rank1", "full-rank", "dawid-skene")
BASELINES = ("majority", "median", "mean", "ds-em", "crowdsvm", "minimax-entropy")
MODELS = (*BAYESIAN, *BASELINES)


def check_model(name: str, choices: tuple[str, ...] = MODELS) -> None:
    if name not in choices:
        raise InputError(f"The model must be one of {', '.join(choices)}, not {name!r}.")
