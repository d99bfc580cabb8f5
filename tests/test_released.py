"""What release 0.1.0 promised, written out. Additions pass, so no entry here ever changes."""

import inspect
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # remarks on the tiny inputs

NAMES = {
    "cg": "Comparison CrowdGrade Diagnosis Fit InputError Ratings build_model compare datasets fit"
    " gibbs_steps load pseudo read_ratings simulate",
    "cg.datasets": "Dataset load load_web",
    "cg.pseudo": "EMResult Ranking kendall_tau rank_systems read_runs run_em simulate_runs tau_ap",
}

# fmt: off
SIGNATURES = {
    "build_model": lambda ratings, model="auto", *, gold=None, prior_counts=None, penalty=1.0,
        hinge_strength=1.0: ...,
    "compare": lambda ratings, models=("rank1", "full-rank"), gold=None, *, executor=None,
        random_seed=0, **fit_settings: ...,
    "fit": lambda ratings, gold=None, *, model="auto", prior_counts=None, grade_by=None,
        draws=None, tune=None, chains=4, cores=None, sweeps=None, boundaries="sample", penalty=1.0,
        hinge_strength=1.0, random_seed=0, progressbar=True: ...,
    "gibbs_steps": lambda model=None, *, boundaries="sample", sweeps=1: ...,
    "load": lambda path: ...,
    "read_ratings": lambda source, scale=None, *, item=None, worker=None, label=None, wide=None,
        sheet=None, repeats="all", skip_off_scale=False: ...,
    "simulate": lambda n_items=300, n_workers=20, *, labels_per_item=5, scale=5, mix=None,
        shared_error=0.0, shared_bias=0.0, random_seed=0: ...,
    "Comparison.plot": lambda self: ...,
    "CrowdGrade": lambda model="auto", scale=None, **fit_settings: ...,
    "CrowdGrade.fit": lambda self, data, true_labels=None: ...,
    "CrowdGrade.fit_predict": lambda self, data, true_labels=None: ...,
    "CrowdGrade.fit_predict_proba": lambda self, data, true_labels=None: ...,
    "Fit": lambda idata: ...,
    "Fit.check_agreement": lambda self: ...,
    "Fit.diagnose": lambda self: ...,
    "Fit.grades": lambda self, by="mode": ...,
    "Fit.plot": lambda self, kind="items", **options: ...,
    "Fit.predict": lambda self, new_ratings, **options: ...,
    "Fit.report": lambda self, path: ...,
    "Fit.save": lambda self, path: ...,
    "Ratings.to_frame": lambda self: ...,
    "datasets.load": lambda folder: ...,
    "datasets.load_web": lambda folder=None: ...,
    "pseudo.kendall_tau": lambda estimate, reference: ...,
    "pseudo.rank_systems": lambda runs, qrels=None, *, measure="AP", method="auto",
        transform="log-rank", relevant_from=1, random_seed=0: ...,
    "pseudo.read_runs": lambda runs: ...,
    "pseudo.run_em": lambda scores, relevant=None, *, tolerance=1e-12, max_steps=1000: ...,
    "pseudo.simulate_runs": lambda n_systems=20, n_topics=25, *, depth=100, original=0.0,
        random_seed=0: ...,
    "pseudo.tau_ap": lambda estimate, reference: ...,
    "pseudo.EMResult.plot": lambda self: ...,
    "pseudo.Ranking.plot": lambda self, top=40: ...,
    "pseudo.Ranking.suggest": lambda self, per_topic=5, *, random_seed=None: ...,
}

# Each command's arguments, and its flags with their defaults.
REQUIRED = object()
READING = {
    "--scale": None, "--item": None, "--worker": None, "--label": None, "--wide": None,
    "--sheet": None, "--repeats": None, "--skip-off-scale": False,
}
SAMPLING = {
    "--draws": None, "--tune": None, "--sweeps": None, "--chains": 4, "--cores": None, "--seed": 0,
}
JUDGING = {"--out": REQUIRED, "--qrels": None, "--relevant-from": 1, "--seed": 0}
COMMANDS = {
    "demo": ("", {"--out": "crowdgrade-demo", "--seed": 0}),
    "check": ("labels", {**READING, "--gold": None, "--out": None}),
    "fit": ("labels", {
        **READING, **SAMPLING, "--out": REQUIRED, "--model": "auto", "--gold": None,
        "--prior-counts": None, "--grade-by": None, "--boundaries": "sample",
    }),
    "predict": ("saved labels", {**READING, "--out": REQUIRED}),
    "compare": ("labels", {
        **READING, **SAMPLING, "--out": REQUIRED, "--models": "rank1,full-rank", "--gold": None,
    }),
    "rank": ("runs...", {
        **JUDGING, "--measure": "AP", "--method": "auto", "--transform": "log-rank",
    }),
    "suggest": ("runs...", {**JUDGING, "--per-topic": 5}),
}
# fmt: on
REPEATABLE = ["--item", "--worker", "--label", "--qrels"]
CHOICES = {
    "--boundaries": "sample optimize",
    "--grade-by": "mode median mean",
    "--method": "auto em judged",
    "--model": "auto rank1 full-rank dawid-skene majority median mean ds-em crowdsvm"
    " minimax-entropy",
    "--repeats": "all first last",
    "--transform": "log-rank vote borda reciprocal-rank score",
    "--wide": "workers items",
}

MEMBERS = {
    "crowd": "ratings truth kinds",
    "crowd.ratings": "items workers scale notes",
    "fit": "idata ratings settings notes",
    "diagnosis": "ok verdict problems summary disputed",
    "comparison": "fits",
    "estimator": "labels_ probas_ skills_ errors_ fit_",
    "ranking": "weights topic_scores measure notes",
    "ranking.em": "weights judgments losses history similarity predicted_rate observed_rate"
    " step_sizes converged notes",
}

# A table's index, then its columns.
ITEMS = (
    "item | grade p_bad p_poor p_fair p_good lower upper confidence expected difficulty priority"
    " labels gold"
)
WORKERS = (
    "worker | labels accuracy accuracy_lower accuracy_upper bias bias_lower bias_upper agreement"
    " spammer reversed duplicate_of"
)
TABLES = {
    "labels": "| item worker label",
    "fit.items": ITEMS,
    "fit.workers": WORKERS,
    "fit.probabilities": "item | bad poor fair good",
    "fit.model_probabilities": "item | bad poor fair good",
    "fit.confusion": "worker grade label | probability lower upper count",
    "fit.shares": "grade | share lower upper",
    "predicted": ITEMS,
    "check": "statistic | observed predicted lower upper p_value",
    "diagnosis.summary": "| r_hat ess_bulk",
    "estimator.probas_": "task | bad poor fair good",
    "estimator.errors_": "worker label | bad poor fair good",
    "comparison.table": "model | l0 l1 l2 brier rps stability held_out loo bad_k parameters"
    " converged r_hat ess seconds",
    "comparison.differences": "model measure | difference lower upper",
    "comparison.disagreements": "item | ds-em mean gold spread",
    "simulated.qrels": "| query_id doc_id relevance",
    "ranking.systems": "system | score rank score_lower score_upper rank_lower rank_upper weight",
    "ranking.judgments": "| query_id doc_id relevance judged",
    "ranking.pseudo_qrels": "| query_id doc_id relevance",
    "suggested": "| query_id doc_id",
}

# What each command writes, with the table that a CSV file holds.
SCALE = "--scale bad,poor,fair,good"
FILES = {
    f"check labels.csv --out out/read.csv {SCALE}": {"read.csv": "labels"},
    f"fit labels.csv --out out --model ds-em {SCALE}": {
        "items.csv": "fit.items",
        "workers.csv": "fit.workers",
        "fit.nc": None,
        "report.html": None,
    },
    "predict fit.nc labels.csv --out out": {"items.csv": "predicted"},
    f"compare labels.csv --out out --models ds-em,mean --gold gold.csv {SCALE}": {
        "comparison.csv": "comparison.table",
        "differences.csv": "comparison.differences",
        "disagreements.csv": "comparison.disagreements",
        "comparison.png": None,
    },
    "rank runs --out out": {
        "systems.csv": "ranking.systems",
        "judgments.csv": "ranking.judgments",
        **dict.fromkeys(["pseudo.qrels", "notes.txt", "ranking.png", "convergence.png"]),
    },
    "suggest runs --out out/next.csv": {"next.csv": "suggested"},
}

EVERY_FIT = "observed_data constant_data estimates consensus calibration"
SAMPLED = f"{EVERY_FIT} posterior log_likelihood sample_stats monitor chains"
GROUPS = {"auto": SAMPLED, "rank1": f"{SAMPLED} tuning", "ds-em": f"{EVERY_FIT} baseline"}
VARIABLES = {
    "posterior/true_grade": "chain draw item",
    "posterior/grade_share": "chain draw grade",
    "posterior/confusion": "chain draw worker grade answer",
    "log_likelihood/item_labels": "chain draw item",
    "sample_stats/regraded": "chain draw",
    "estimates/probabilities": "item grade",
    "estimates/model_probabilities": "item grade",
}


@pytest.fixture(scope="module")
def made(crowd, fitted):
    """One of each thing that the library returns."""
    labels = crowd.ratings.to_frame()
    simulated = cg.pseudo.simulate_runs(4, 3, depth=10)
    ranking = cg.pseudo.rank_systems(simulated.runs, simulated.qrels, method="judged")
    estimator = cg.CrowdGrade("ds-em", scale=crowd.ratings.scale)
    return SimpleNamespace(
        crowd=crowd,
        labels=labels,
        fit=fitted,
        predicted=fitted.predict(labels[:10]),
        check=fitted.check_agreement(),
        diagnosis=fitted.diagnose(),
        estimator=estimator.fit(labels.rename(columns={"item": "task"})),
        comparison=cg.compare(crowd.ratings, ["ds-em", "mean"], crowd.truth),
        simulated=simulated,
        ranking=ranking,
        suggested=cg.pseudo.rank_systems(simulated.runs).suggest(),
    )


@pytest.mark.parametrize("path", NAMES)
def test_names(path):
    module = attrgetter(path)(SimpleNamespace(cg=cg))
    assert set(NAMES[path].split()) <= {name for name in module.__all__ if hasattr(module, name)}


def test_bad_input_is_a_value_error():
    assert issubclass(cg.InputError, ValueError)


@pytest.mark.parametrize("name", SIGNATURES)
def test_arguments(name, fitted):
    then = inspect.signature(SIGNATURES[name]).parameters
    # The members of Fit are those of what cg.fit returns, which is one kind of it.
    owner = SimpleNamespace(Fit=type(fitted)) if name.startswith("Fit") else cg
    now = inspect.signature(attrgetter(name)(owner)).parameters
    assert {key: now[key].replace(annotation=now[key].empty) for key in then} == dict(then)
    positional = [key for key in then if then[key].kind is then[key].POSITIONAL_OR_KEYWORD]
    assert list(now)[: len(positional)] == positional
    added = [now[key] for key in now if key not in then]
    assert [new for new in added if new.default is new.empty and new.kind != new.VAR_KEYWORD] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_flags(command):
    arguments, defaults = COMMANDS[command]
    now = [parameter.to_info_dict() for parameter in main.commands[command].params]
    positional = [info for info in now if info["param_type_name"] == "argument"]
    assert [p["name"] + "..." * (p["nargs"] == -1) for p in positional] == arguments.split()

    flags = {flag: info for info in now if info not in positional for flag in info["opts"]}
    assert {flag for flag in flags if flags[flag]["required"]} <= set(defaults)
    for flag, default in defaults.items():
        info = flags[flag]
        assert (REQUIRED if info["required"] else info["default"]) == default, flag
        assert info["is_flag"] == (default is False), flag
        assert info["multiple"] or flag not in REPEATABLE, flag
        assert set(CHOICES.get(flag, "").split()) <= set(info["type"].get("choices", ())), flag


def test_version_flag():
    assert cg.__version__ in CliRunner().invoke(main, ["--version"]).stdout


@pytest.mark.parametrize("path", MEMBERS)
def test_members(path, made):
    owner = attrgetter(path)(made)
    assert [name for name in MEMBERS[path].split() if not hasattr(owner, name)] == []


@pytest.mark.parametrize("path", TABLES)
def test_columns(path, made):
    table = attrgetter(path)(made)
    index, columns = (part.split() for part in TABLES[path].split("|"))
    assert [name for name in table.index.names if name] == index
    assert list(table.columns[: len(columns)]) == columns


@pytest.mark.parametrize("command", FILES, ids=lambda command: command.split()[0])
def test_files(command, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made.labels.to_csv("labels.csv", index=False)
    made.crowd.truth.to_csv("gold.csv")
    made.estimator.fit_.save("fit.nc")
    Path("runs").mkdir()
    for system, run in made.simulated.runs.items():
        run.to_csv(f"runs/{system}.csv", index=False)

    result = CliRunner().invoke(main, command.split())
    assert result.exit_code == 0, result.output
    for name, table in FILES[command].items():
        assert Path("out", name).is_file()
        if table:
            columns = TABLES[table].replace("|", "").split()
            assert list(pd.read_csv(Path("out", name)).columns[: len(columns)]) == columns


@pytest.mark.parametrize("model", GROUPS)
def test_groups_of_the_saved_tree(model, crowd, fitted, quick_fit):
    fit = fitted if model == "auto" else quick_fit(crowd.ratings, model=model)
    assert set(GROUPS[model].split()) <= set(fit.idata.children)


@pytest.mark.parametrize("path", VARIABLES)
def test_variables_of_the_saved_tree(path, fitted):
    assert list(fitted.idata[path].dims) == VARIABLES[path].split()
