"""What a reader of the report should do next, the most pressing first."""

from typing import Any

from crowdgrade.data.wording import count, quote
from crowdgrade.results.gate import advice_on, ratings_needed
from crowdgrade.results.tables import Tables, parts_of
from crowdgrade.results.verdict import Verdict, contenders

_GOLD = 100


def next_steps(fit: Tables, verdict: Verdict, flagged: int, plan: dict[str, Any]) -> list[str]:
    """Advise on a fit of single items. ``plan`` has the rows of its forecasts."""
    parts = parts_of(fit)
    steps = [] if verdict.diagnosis.ok else ["Mend the problem above, and fit again before acting."]
    with_people = parts.record.truth == "reference"
    if not (with_people or parts.random_gold or parts.checked.all()):
        n = min(_GOLD, int((~parts.checked).sum()))
        steps.append(
            f"Have an expert grade {count(n, 'random item')}, and fit again with that gold. "
            f"The command crowdgrade plan picks them, given --more-gold {n}."
        )
    elif hasattr(fit, "groups") and len(fit.contrasts) and parts.outputs.models_shared_error:
        steps.append(_on_the_lead(fit, verdict))
    elif with_people:
        now, then = plan["labels"][0], plan["labels"][-2]
        steps.append(
            f"If the scores' intervals are too wide, {count(then['more_raters'], 'more rater')} on "
            f"each rated item would narrow them from {now['score']:.2f} to {then['score']:.2f}."
        )
    if (doubtful := verdict.bands.get("doubtful")) and not hasattr(fit, "groups"):
        steps.append(
            f"Before acting on single items, review the {count(doubtful, 'doubtful one')}."
        )
    if flagged and not with_people:
        steps.append(f"Look at the {count(flagged, 'flagged rater')}, under Raters to check.")
    return steps or ["Nothing more is needed. The grades are in items.csv."]


def _on_the_lead(fit: Tables, verdict: Verdict) -> str:
    top, close = contenders(fit)
    if close.empty and (verdict.doubts or not verdict.diagnosis.ok):
        return f"Have people rate more random items of each group before choosing {quote(top)}."
    if close.empty:
        return f"No more ratings are needed to choose {quote(top)}."
    pair = fit.groups.index.get_indexer([top, close.iloc[0]])
    return (
        f"If {quote(top)} and {quote(close.iloc[0])} would both do, choose on other grounds, such "
        f"as cost. {advice_on(*ratings_needed(fit, pair, 0.0))}"
    )
