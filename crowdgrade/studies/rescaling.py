"""Finding the reference raters' scale, and putting the judges' labels on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.binning import check_far, distinct_scores
from crowdgrade.data.ids import distinct, id_text, is_blank, natural_order
from crowdgrade.data.missing import is_conventional, missing_codes, unrelated_codes
from crowdgrade.data.scale import (
    BLANK,
    OFF_SCALE,
    declared_scale,
    even_scale,
    is_unanswered,
    place_on_scale,
    scores_in,
)
from crowdgrade.data.study import Conversion, convert, match_quantiles
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.errors import InputError, warn_of
from crowdgrade.io.grading import Graded, find_codes, grade, refuse_ambiguous, settle_codes
from crowdgrade.io.table import Labels, ReadOptions

_FEWEST_GRADES, _MOST_GRADES = 11, 21
_ROUND_STEPS = (5, 1, 2, 2.5, 3, 1.5, 7.5)  # the roundest first
_FEW_LABELS, _CROWD = 30, 10  # so many judges, each with so few labels, share a conversion
_TRUTH = pd.Index(["False", "True"])


def grade_study(
    labels: Labels,
    people: Bools,
    request: ReadOptions,
    ends: tuple[float, float] | None,
    orders: tuple[pd.Index | None, pd.Index | None],
) -> tuple[Graded, Floats, list[Conversion]]:
    """Return every label's grade and normal score, and how the judges were converted.

    ``people`` marks the reference raters' labels, and ``ends`` are those of their slider.
    ``orders`` has the ordered categories of the people's and the judges' labels, if they had any.
    """
    scores = scores_in(labels.label)
    theirs = labels.take(np.flatnonzero(people))
    judges = list(_judges(labels.worker, ~people))
    settled = _settle_scale(theirs, request, ends, orders[0], [scores[e] for _, e in judges])
    own = grade(theirs, settled)
    if settled.bins and not request.bins:
        own.notes[0] = (
            f"Rounded the reference raters' scores to the nearest of {len(own.scale)} grades. To "
            f"cut them otherwise, give {option('bins')}."
        )
        own.notes.extend(
            _check_slider(theirs.worker, np.where(own.codes < 0, np.nan, scores[people]))
        )
    request = replace(request, scale=own.scale, bins=own.edges)
    uses = np.bincount(own.codes[own.codes >= 0], minlength=len(own.scale))
    codes, normal_scores = np.full(len(people), BLANK), np.full(len(people), np.nan)
    codes[people] = own.codes
    kept, conversions, notes = ~people, [], own.notes
    given = scores[people][own.codes >= 0]
    for names, entries in judges:
        cells, words = labels.label.iloc[entries], []
        raw = _without_codes(labels, scores, entries, people, request)
        if np.isnan(raw).all():  # words, which can be converted only if their order is known
            order = _TRUTH if orders[1] is None else orders[1]
            raw, words = _positions(cells, order), [*map(str, order)]
            if np.isnan(raw).all() or OFF_SCALE not in place_on_scale(cells, own.scale):
                continue
        elif _shares_scale(cells, raw, given, request):
            continue
        kept[entries] = False
        entries, raw = _usable(labels, entries, raw, request, notes)
        codes[entries], normal_scores[entries], knots = match_quantiles(raw, uses)
        conversions.append({"workers": names, "words": words, **knots})
    if conversions:
        notes.append(
            "Converted to the reference raters' grades, by matching quantiles: "
            f"{some(map(_describe, conversions), 12, str)}."
        )
    if kept.any():
        codes[kept] = _as_they_are(labels, kept, request, notes)
    return own._replace(codes=codes), normal_scores, conversions


def grade_again(
    labels: Labels, request: ReadOptions, conversions: list[Conversion], known: pd.Index
) -> tuple[Graded, Floats]:
    """Return the grades and normal scores of later labels. ``request`` has the fit's scale."""
    scores, (worker, ids) = scores_in(labels.label), distinct(labels.worker)
    names = pd.Index([*map(id_text, ids.tolist()), ""])
    is_new = ~names.isin([*map(id_text, known.tolist())])[worker]
    codes, normal_scores = np.full(len(worker), BLANK), np.full(len(worker), np.nan)
    kept, notes = np.ones(len(worker), dtype=bool), list[str]()
    for conversion in conversions:
        low, high = conversion["scores"][0], conversion["scores"][-1]
        chosen = names.isin(conversion["workers"])[worker]
        if conversion["workers"][1:] and not ((scores < low) | (scores > high))[is_new].any():
            chosen |= is_new  # more of the same crowd
        kept &= ~chosen
        entries: Ints = np.flatnonzero(chosen)
        raw = scores[entries]
        if conversion["words"]:
            raw = _positions(labels.label.iloc[entries], pd.Index(conversion["words"]))
        locate = labels.take(entries).locate
        raw = np.where(find_codes(raw, (low, high), locate, request.skip_off_scale), np.nan, raw)
        entries, raw = _usable(labels, entries, raw, request, notes)
        seen = f"that the fit saw from {some(conversion['workers'], 2)}"
        notes += check_far(raw, (low, high), seen, labels.take(entries).locate)
        codes[entries], normal_scores[entries] = convert(raw, conversion)
    if kept.any():
        try:
            codes[kept] = _as_they_are(labels, kept, request, notes)
        except InputError as error:
            if not is_new[kept].any():
                raise
            raise InputError(
                f"{error} Raters who are new to the fit must use the reference raters' scale: "
                f"{some(distinct(labels.worker[is_new & kept])[1])}."
            ) from error
    edges = request.bins if isinstance(request.bins, tuple) else None
    return Graded(request.scale, edges, codes, notes), normal_scores


def _without_codes(
    labels: Labels, scores: Floats, entries: Ints, people: Bools, request: ReadOptions
) -> Floats:
    """Return a judge's scores, less any code for no answer that is not among the grades."""
    raw, judge = scores[entries], labels.take(entries)
    values, codes = np.unique(raw[~np.isnan(raw)]), [*filter(is_conventional, missing_codes(raw))]
    if len(values) <= _MOST_GRADES and not request.bins:
        off = values[place_on_scale(pd.Series(values), request.scale) < 0].tolist()
        if not codes and off in ([0], [9]):  # otherwise on the reference raters' scale
            both = labels.take(rows := np.append(entries, np.flatnonzero(people)))
            codes = unrelated_codes(scores[rows], distinct(both.item)[0], distinct(both.worker)[0])
        codes = [code for code in codes if code in off]
    coded = np.isin(raw, codes)
    return np.where(settle_codes(raw, coded, judge.locate, request.skip_off_scale), np.nan, raw)


def _as_they_are(labels: Labels, kept: Bools, request: ReadOptions, notes: list[str]) -> Ints:
    labels = labels.take(np.flatnonzero(kept))
    if is_blank(labels.label).all():
        notes.append(f"Skipped {count(kept.sum(), 'blank label')}.")
        return np.full(kept.sum(), BLANK)
    graded = grade(labels, request)
    notes += [note for note in graded.notes if not note.startswith(("Cut", "On the scale"))]
    return graded.codes


def _judges(worker: pd.Series, judged: Bools) -> Iterator[tuple[list[str], Ints]]:
    """Yield each judge's entries. A crowd's members, who have too few to rank, come as one."""
    entries = np.flatnonzero(judged)
    codes, ids = distinct(worker.iloc[entries])
    order = natural_order(ids.tolist())
    entries, codes = entries[codes >= 0], np.argsort(order)[codes[codes >= 0]]
    names = np.array([*map(id_text, ids[order].tolist())], dtype=object)
    few = np.bincount(codes, minlength=len(ids)) < _FEW_LABELS
    if few.sum() >= _CROWD:
        codes = np.where(few[codes], -1, codes)
    for code, rows in sorted(pd.Series(codes).groupby(codes).indices.items()):
        yield (names[few].tolist() if code < 0 else [names[code]]), entries[rows]


def _settle_scale(
    people: Labels,
    request: ReadOptions,
    ends: tuple[float, float] | None,
    order: pd.Index | None,
    judges: list[Floats],
) -> ReadOptions:
    """Add the scale, and the bins of a slider, where the labels are numbers and none was given."""
    if request.bins or request.scale is not None:
        return request
    numbers = distinct_scores(people.label)
    if ends is None:
        if order is None:
            refuse_ambiguous(people, replace(request, judged=True))
        if order is not None and (len(order) <= _MOST_GRADES or len(numbers) < 2):
            return replace(request, scale=declared_scale(order))
        if len(numbers) < 2:
            return request
        if (scale := _short_scale(numbers)) is not None:
            wider = _widened(scale, scores_in(people.label), judges)
            return request if len(wider) == len(scale) else replace(request, scale=wider)
    low, high = ends or (numbers[0], numbers[-1])
    centres = _round_grades(low, high, scores_in(people.label))
    first, last = map(float, ends or (-np.inf, np.inf))
    bins = (first, *((centres[1:] + centres[:-1]) / 2).round(6).tolist(), last)
    return replace(request, scale=declared_scale(centres), bins=bins)


def _short_scale(numbers: Floats) -> pd.Index | None:
    scale = even_scale(numbers.tolist()) if len(numbers) <= _MOST_GRADES else None
    return None if scale is None or len(scale) > _MOST_GRADES else scale


def _widened(scale: pd.Index, people: Floats, judges: list[Floats]) -> pd.Index:
    """Add the end grades that a judge on the same scale used, and the people may have missed."""
    low, high, step = scale[0], scale[-1], scale[1] - scale[0]
    lowest = low - step if low != 0 and (people == low).sum() < 5 else low
    lowest, highest = min(lowest, 1), high + step if (people == high).sum() < 5 else high
    grades = scale.to_numpy(float)
    for scores in judges:
        used = np.unique(scores[~np.isnan(scores)])
        on_steps = len(used) > 2 and not ((used - low) / step % 1).any()
        if on_steps and lowest <= used[0] <= low + step and high - step <= used[-1] <= highest:
            grades = np.union1d(grades, used)
    wider = _short_scale(grades)
    return scale if wider is None else wider


def _round_grades(low: float, high: float, scores: Floats) -> Floats:
    """Return round numbers to round the scores to. Scores halfway would bias the mean."""
    choices = []
    for step in _ROUND_STEPS:
        for power in np.floor(np.log10(high - low)) - np.array([2, 1]):
            size = step * 10**power
            first, last = np.floor(low / size + 0.5), np.ceil(high / size - 0.5)
            if _FEWEST_GRADES <= last - first + 1 <= _MOST_GRADES:
                halfway = np.isclose(scores / size % 1, 0.5).mean()
                choices.append((max(halfway, 0.05), (np.arange(first, last + 1) * size).round(6)))
    return min(choices, key=lambda choice: choice[0])[1]


def _shares_scale(cells: pd.Series, scores: Floats, people: Floats, request: ReadOptions) -> bool:
    """Tell whether a judge's numbers are on the people's scale, and not by coincidence."""
    cells, scores = cells[~np.isnan(scores)], scores[~np.isnan(scores)]
    if isinstance(request.bins, tuple):
        slack = np.ptp(people) / 10
        low, high = np.clip(
            [people.min() - slack, people.max() + slack], request.bins[0], request.bins[-1]
        )
        on = (low <= scores) & (scores <= high)
    elif len(np.unique(scores)) > 2 * limits.MAX_GRADES:
        return False
    else:
        on = place_on_scale(cells, request.scale) >= 0
    if on.mean() < (0.9 if request.skip_off_scale else 1):
        return False
    # A judge's 1 to 5 stops far short of the people's 1 to 10, and too often to be sampling error.
    top = scores[on].max()
    short = top < people.min() + 0.7 * np.ptp(people) and len(np.unique(people[people > top])) > 1
    return not (short and (people <= top).mean() ** len(scores) < 0.001)


def _positions(cells: pd.Series, words: pd.Index) -> Floats:
    placed = place_on_scale(cells, words)
    return np.where(placed >= 0, placed, np.nan)


def _usable(
    labels: Labels, entries: Ints, raw: Floats, request: ReadOptions, notes: list[str]
) -> tuple[Ints, Floats]:
    """Drop a converted judge's blanks, and refuse or skip what else is no score."""
    gaps = entries[np.isnan(raw)]
    words = gaps[~is_unanswered(labels.label.iloc[gaps])]
    if len(words) and not request.skip_off_scale:
        raise InputError(
            f"{labels.locate(words[0])}: {quote(labels.label.iloc[words[0]])} is not a score, as "
            f"this judge's other labels are. Correct it, or pass {option('skip_off_scale', True)}."
        )
    if len(gaps):
        judges = some(distinct(labels.worker.iloc[gaps])[1], 3)
        notes.append(f"Skipped {count(len(gaps), 'label')} by {judges} with no score.")
    return entries[~np.isnan(raw)], raw[~np.isnan(raw)]


def _check_slider(worker: pd.Series, scores: Floats) -> list[str]:
    """Point out raters who keep to the bottom of everyone's range."""
    found = scores[~np.isnan(scores)]
    each = pd.Series(scores).groupby(worker.to_numpy(object), sort=False).agg(["max", "count"])
    apart = each.index[(each["max"] < found.min() + np.ptp(found) / 4) & (each["count"] >= 10)]
    note = (
        f"The scores of {some(apart, 3)} stay in the lowest quarter of the reference raters' "
        f"range. If their scale is another, leave them out of {option('reference')}."
    )
    return [warn_of(note)] if len(apart) else []


def _describe(conversion: Conversion) -> str:
    scores, words = conversion["scores"], conversion["words"]
    low, high = (words[0], words[-1]) if words else (f"{scores[0]:.4g}", f"{scores[-1]:.4g}")
    together = ", as one," if conversion["workers"][1:] else ""
    return f"{some(conversion['workers'], 2)}{together} ({low} to {high})"
