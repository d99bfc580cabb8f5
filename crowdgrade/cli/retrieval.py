"""The commands that rank retrieval systems and choose documents to judge."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crowdgrade.cli.destination import Destination, force_option
from crowdgrade.cli.options import PATH, out_option, seed_option
from crowdgrade.cli.terminal import echo, warn
from crowdgrade.data.wording import quote
from crowdgrade.errors import InputError
from crowdgrade.io.output import write_csv

if TYPE_CHECKING:
    import pandas as pd

    from crowdgrade.pseudo import Ranking

_RANK_OUTPUTS = (
    "systems.csv",
    "differences.csv",
    "outlook.csv",
    "trust.csv",
    "favour.csv",
    "judgments.csv",
    "pseudo.qrels",
    "notes.txt",
    "ranking.png",
    "convergence.png",
)
_ROUND = 5
_SHOWN = 10

_runs = click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=PATH)
_qrels = click.option(
    "--qrels",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Judgments so far: TREC qrels, or a CSV of query_id,doc_id,relevance. May be repeated.",
)
_noisy_qrels = click.option(
    "--noisy-qrels",
    type=PATH,
    multiple=True,
    metavar="PATH",
    help="Labels from a model or a crowd, weighted by how well they predict --qrels: a qrels file, "
    "a folder with one for each judge, or a crowd fit's items.csv. May be repeated.",
)
_measure = click.option("--measure", default="AP", show_default=True, help="AP, nDCG@k, P@k or RR.")
_relevant_from = click.option(
    "--relevant-from",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="The lowest grade that counts as relevant.",
)


@click.command()
@_runs
@out_option
@_qrels
@_noisy_qrels
@_measure
@click.option(
    "--method",
    type=click.Choice(["auto", "em", "judged"]),
    default="auto",
    show_default=True,
    help="Value unjudged documents by a model of the consensus and the judgments (auto), "
    "by the paper's EM (em), or at nothing, as trec_eval does (judged).",
)
@click.option(
    "--transform",
    type=click.Choice(["log-rank", "vote", "borda", "reciprocal-rank", "score"]),
    default="log-rank",
    show_default=True,
    help="How a result counts towards the consensus.",
)
@_relevant_from
@seed_option
@force_option
def rank(
    runs: Sequence[Path],
    out: Path,
    qrels: Sequence[Path],
    noisy_qrels: Sequence[Path],
    force: bool,
    **settings: Any,
) -> None:
    """Rank retrieval systems with few judgments, noisy ones, or none.

    Each RUN is a TREC run file or a folder of them. Writes systems.csv, differences.csv,
    outlook.csv, trust.csv, favour.csv, judgments.csv, pseudo.qrels, notes.txt, ranking.png and
    convergence.png.
    """
    import pandas as pd

    from crowdgrade.pseudo.outlook import FIGURES

    with Destination(out, "rank", force).staged(_RANK_OUTPUTS) as folder:
        ranking = _rank_quietly(runs, qrels, noisy_qrels, settings)
        outlooks = [ranking.outlook(_ROUND)] if settings["method"] == "auto" else []
        _write_qrels(ranking.pseudo_qrels, folder / "pseudo.qrels")
        write_csv(ranking.systems.reset_index(), folder / "systems.csv")
        write_csv(ranking.differences, folder / "differences.csv")
        write_csv(ranking.judgments, folder / "judgments.csv")
        write_csv(pd.DataFrame(outlooks, columns=FIGURES), folder / "outlook.csv")
        write_csv(ranking.trust.reset_index(), folder / "trust.csv")
        write_csv(ranking.favour, folder / "favour.csv")
        notes = "".join(f"{note}\n" for note in ranking.notes)
        (folder / "notes.txt").write_text(notes, encoding="utf-8", errors="replace")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            ranking.plot().savefig(folder / "ranking.png", dpi=120)
        ranking.em.plot().savefig(folder / "convergence.png", dpi=120)
    for note in ranking.notes:
        warn(note)
    best = ranking.systems.head(_SHOWN)
    echo(f"rank  {ranking.measure:>8}  system")
    for name, place, score in zip(best.index, best["rank"], best["score"], strict=True):
        echo(f"{place:>4}  {score:8.4f}  {name}")
    _show_trust(ranking)
    for outlook in outlooks:
        _show_outlook(outlook, _ROUND)
    if settings["method"] != "judged" and qrels:
        echo("Unjudged documents were estimated. For trec_eval's scores, use --method judged.")
    echo(f"Wrote the full ranking to {out / 'systems.csv'}")


def suggest_options(command: Any) -> Any:
    """Add the options by which ``suggest`` chooses documents."""
    per_topic = click.option(
        "--per-topic",
        type=click.IntRange(min=1),
        default=_ROUND,
        show_default=True,
        help="For runs: the documents to suggest for each topic.",
    )
    return per_topic(_qrels(_noisy_qrels(_measure(_relevant_from(command)))))


def suggest(
    runs: Sequence[Path],
    per_topic: int,
    qrels: Sequence[Path],
    noisy_qrels: Sequence[Path],
    **settings: Any,
) -> tuple["pd.DataFrame", str]:
    """Return the documents to judge next, and what to call them."""
    from crowdgrade.pseudo.api import CONSENSUS_WARNING, UNCHECKED_WARNING

    ranking = _rank_quietly(runs, qrels, noisy_qrels, settings)
    documents = ranking.suggest(per_topic)
    for note in ranking.notes:
        if note not in (CONSENSUS_WARNING, UNCHECKED_WARNING):
            warn(note)
    _show_outlook(ranking.outlook(per_topic), per_topic)
    return documents, f"{len(documents):,} unjudged documents"


def _rank_quietly(
    runs: Sequence[Path],
    qrels: Sequence[Path],
    noisy_qrels: Sequence[Path],
    settings: dict[str, Any],
) -> "Ranking":
    from crowdgrade.pseudo import rank_systems

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return rank_systems(runs, qrels, noisy_qrels=noisy_qrels, **settings)


def _show_trust(ranking: "Ranking") -> None:
    for name, source in ranking.trust.iterrows():
        echo(
            f"{quote(name)} is right on about {source.agreement:.0%} of its {source.labels:,.0f} "
            f"labels ({source.agreement_lower:.0%} to {source.agreement_upper:.0%}); "
            f"people checked {source.checked:,.0f}."
        )


def _show_outlook(outlook: "pd.Series", per_topic: int) -> None:
    echo(
        f"Expected tau with the fully judged ranking: {outlook.expected_tau:.2f}. "
        f"{outlook.called:.0%} of the pairs are clear; judging everything would make it about "
        f"{outlook.called_if_all_judged:.0%}.\n"
        f"Judging {per_topic} more a topic is likely to reorder {outlook.next_swapped:.1%} of "
        f"pairs, and to move the average system {outlook.next_moved:.1f} places."
    )


def _write_qrels(qrels: "pd.DataFrame", path: Path) -> None:
    for column in ("query_id", "doc_id"):
        if len(spaced := qrels[column][qrels[column].str.contains(r"[ \t\n\r\f\v]")]):
            raise InputError(
                f"The {column} {spaced.iloc[0]!r} holds a space, which a TREC qrels file cannot. "
                "Remove it from the runs and the judgments."
            )
    lines = qrels["query_id"] + " 0 " + qrels["doc_id"] + " " + qrels["relevance"].astype(str)
    path.write_text("\n".join(lines.to_list()) + "\n", encoding="utf-8", newline="\n")
