import base64
import html
import re

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.results.privacy import short_names

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the chains are short

WORKERS = ["A2XK9PL3QW7ZRT", "AKVDYOXNMQEDX", "ann.lee@example.org", "5f8a9b3c2d1e0f7a6b5c4d3e"]
WORKERS += ["43899770", "gpt-4o-2024-08-06"]
SECRETS = [*WORKERS[:-1], "bucket", "Signature", "private-folder", "home", "capital of"]
ITEMS = {
    "urls": "https://bucket.example.org/clips/{}.wav?Expires=1&Signature=abc{}",
    "prompts": "What is the capital of country {} and {}",
    "paths": "private-folder/{}/{}.png",
}


def everything_in(path):
    """The page, with the text of its pictures."""
    page = path.read_text(encoding="utf-8")
    images = re.findall(r"base64,([^\"]+)", page)
    return html.unescape(re.sub(r"base64,[^\"]+", "", page)) + "".join(
        "".join(re.findall(r">([^<]+)</text>", base64.b64decode(x).decode())) for x in images
    )


@pytest.mark.parametrize(
    ("items", "settings"),
    [("urls", {"reference": "all"}), ("prompts", {"model": "mean"}), ("paths", {"model": "ds-em"})],
)
def test_the_report_holds_no_private_id_and_the_tables_hold_the_key(
    items, settings, tmp_path, quick_fit
):
    crowd = cg.simulate(24, 6, labels_per_item=6, scale=4, mix={"expert": 4, "adversary": 2})
    table = crowd.ratings.to_frame()
    number = pd.factorize(table["item"])[0]
    table["item"] = [ITEMS[items].format(n, n) for n in number]
    table["worker"] = np.array(WORKERS)[pd.factorize(table["worker"])[0]]
    table["model_name"] = np.array(["/home/ann/runs/step-100", "/home/ann/runs/step-200"])[
        number % 2
    ]
    left_out = table[:1].assign(
        item=ITEMS[items].format(99, 99), worker="A1B2C3D4E5F6G7", label=None
    )
    (source := tmp_path / "private-folder" / "batch.csv").parent.mkdir()
    pd.concat([table, left_out]).to_csv(source, index=False)

    fit = quick_fit(source, groups="model_name", **settings)
    fit.report(tmp_path / "report.html")
    shown = everything_in(tmp_path / "report.html")
    assert [secret for secret in [*SECRETS, "A1B2C3", str(tmp_path)] if secret in shown] == []
    assert all(name in shown for name in ["gpt-4o-2024-08-06", "step-100", "Which of 2 models"])

    assert set(fit.workers.index) == set(WORKERS)
    assert set(fit.items.index) == set(table["item"])
    for worker, row in fit.workers.iterrows():  # each short name has its own rater's figures
        assert fit.redacted().workers.loc[row["report_name"], "bias"] == row["bias"], worker
    assert all(f">{name}<" in shown for name in fit.items["report_name"])


def test_a_note_of_an_old_fit_loses_its_folders(tmp_path):
    tree = cg.fit(cg.simulate(10, 5, scale=4).ratings, model="mean").idata
    notes = ["Read /home/Ann Lee/gold.csv and C:\\\\Users\\\\ann\\\\more.csv, by bob@example.org."]
    tree.attrs["notes"] = f'{{"ratings": [], "fit": ["{notes[0]}"]}}'
    assert cg.Fit(tree).redacted().notes == ("Read gold.csv and more.csv, by ….",)


@pytest.mark.parametrize(
    ("dim", "ids"),
    [
        (
            "worker",
            ["worker12", "Ann Lee", "claude-3-5-sonnet-20240620", "meta-llama/Llama-3-70B", 7],
        ),
        ("group", ["GPT-4 with chain of thought", "org/model-v1.5", "M22"]),
        ("item", ["3X4MXAO0BGNV0URE7QFVLWCO7X3RWE", "q17:gpt-4", "clip 7.wav", 123456]),
    ],
)
def test_ordinary_ids_are_shown_as_they_are(dim, ids):
    assert short_names(pd.Index(ids), dim) is None
