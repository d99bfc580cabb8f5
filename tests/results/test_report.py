import base64
import html
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.data.level import Level
from crowdgrade.display.text import percent
from crowdgrade.results.grades.fit import GradeFit
from crowdgrade.results.grades.gold_check import GoldCheck, describe_check
from crowdgrade.results.overall import assess
from tests.findings import said

SHORT = {"draws": 30, "tune": 20, "chains": 2, "cores": 1, "sweeps": 1, "progressbar": False}
SCALE = ["<u>bad", "=1+1", "$5$", "a&b"]
INVISIBLE = "A bias shared by all raters is invisible"


class Page(HTMLParser):
    """The tags and links of a page, and the text and table rows of each section."""

    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.links, self.text, self.rows = source, [], [], {}, {}
        self.section = self.cell = None
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.append(tag)
        self.links += [attrs[name] for name in ("src", "href") if name in attrs]
        if tag == "section":
            self.section = attrs["id"]
        elif tag == "tr":
            self.rows.setdefault(self.section, []).append([])
        elif tag == "td":
            self.cell = ""

    def handle_endtag(self, tag):
        if tag == "td":
            self.rows[self.section][-1].append(self.cell.strip())
            self.cell = None

    def handle_data(self, data):
        self.text[self.section] = self.text.get(self.section, "") + data
        if self.cell is not None:
            self.cell += data

    def table(self, section):
        return self.rows[section][1:]

    @property
    def pictures(self):
        return re.findall(r'<figure id="picture-(\w+)"', self.source)


def page_of(fit, folder):
    fit.report(folder / "report.html")
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def crowd():
    return cg.simulate(300, 12, scale=SCALE)


@pytest.fixture(scope="module")
def fit(crowd):
    labels = crowd.ratings.to_frame()
    twin = labels.query("worker == 'worker1'").assign(worker="</script>\x0c评")
    labels = pd.concat([labels, twin]).assign(item=lambda table: "<em>" + table["item"])
    gold = crowd.truth[:60].add_prefix("<em>")
    return cg.fit(cg.read_ratings(labels, scale=SCALE), gold, **SHORT)


@pytest.fixture(scope="module")
def page(fit, tmp_path_factory):
    return page_of(fit, tmp_path_factory.mktemp("report"))


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(GradeFit, "plots", lambda self: {})


def test_the_sections_come_in_the_order_that_a_reader_needs(page):
    order = "answer confidence shares verdict next audit items raters planning agreement pictures"
    order += " input settings"
    assert list(page.text)[1:] == order.split()
    assert len(" ".join(page.text[name] for name in order.split()[:5]).split()) < 400
    assert (page.source.count("<details>"), "<details open" in page.source) == (8, False)


def test_the_page_needs_nothing_else_and_its_pictures_are_well_formed(page):
    assert all(link.startswith(("#", "data:image/svg+xml;base64,")) for link in page.links)
    assert not re.search(r"https?://|url\(|@import", page.source)
    images = [base64.b64decode(link.split(",")[1]) for link in page.links if link[0] != "#"]
    words = ["".join(ElementTree.fromstring(image).itertext()) for image in images]
    assert len(words) == 6
    assert "</script> 评" in words[page.pictures.index("workers")]
    assert all(grade in words[page.pictures.index("confusion")] for grade in SCALE)


def test_users_text_stays_text(page, fit):
    assert not {"em", "u"} & set(page.tags)
    assert page.tags.count("script") == page.source.count("</script>") == 1
    assert [row[0] for row in page.table("shares")] == SCALE
    summary = Page(fit._repr_html_())
    assert not {"u", "style", "script"} & set(summary.tags)
    assert [row[0] for row in summary.table(None)] == SCALE


def test_the_verdict_passes_on_the_diagnosis_and_the_check_on_gold(page, fit):
    text = page.text["answer"] + page.text["confidence"] + page.text["verdict"]
    diagnosis = fit.diagnose()
    assert "Do not rely on this fit yet." in page.text["answer"]
    assert all(problem in text for problem in diagnosis.problems)
    confidence = fit.items.query("not gold")["confidence"]
    assert f"expects {confidence.mean():.0%} of its 240 estimated grades" in text
    assert f"{(confidence < 0.6).sum()} uncertain" in text
    assert "on 60 held-out gold items" in text
    assert INVISIBLE not in text


def test_the_least_sure_items_are_listed_with_their_votes(page, fit):
    rows = page.table("items")
    confidence = fit.items.query("not gold")["confidence"]
    listed = confidence[[row[0] for row in rows]]
    np.testing.assert_allclose(listed, confidence.nsmallest(200), atol=1e-8)
    assert "items.csv" in page.text["items"]
    item, grade, _, votes, _ = rows[0]
    counts = fit.ratings.to_frame().query("item == @item")["label"].value_counts(sort=False)
    assert votes == " ".join(f"{label} ×{n}" for label, n in counts.items() if n)
    assert grade == fit.items["grade"][item]


def test_the_raters_to_check_are_those_simulated_to_be_bad(page, fit, crowd):
    flags = {row[0]: row[1] for row in page.table("raters")}
    assert "near-duplicate of worker1" in flags["</script> 评"]
    for worker, kind in crowd.kinds.drop("worker1").items():
        slant = "harsh" if fit.workers["bias"][worker] < 0 else "lenient"
        expected = {"adversary": "reversed scale", "spammer": "spammer", "biased": slant}
        assert flags.get(worker) == expected.get(kind)


def test_shares_notes_and_settings_are_the_fits(page, fit):
    for row, (share, lower, upper) in zip(
        page.table("shares"), fit.shares.values[:, :3], strict=True
    ):
        assert row[1] == f"{share:.1%} {lower:.1%} to {upper:.1%}"
    assert page.table("agreement")[-3][1] == f"{fit.check_agreement()['observed'].iloc[0]:.1%}"
    alpha = cg.agreement(fit.ratings).iloc[0]
    assert page.table("agreement")[0][1] == "{estimate:.2f} {lower:.2f} to {upper:.2f}".format(
        **alpha
    )
    assert all(note in page.text["input"] for note in (*fit.ratings.notes, *fit.notes))
    assert "draws30" in page.text["settings"]
    assert ["shift", "0.48", "how large a bias all the raters may share"] in page.table("settings")
    assert "{" not in page.text["settings"].split("// Sorting")[0]


def test_raters_who_copy_each_other_fail_the_agreement_check(crowd):
    labels = crowd.ratings.to_frame()
    copied = pd.concat([labels, labels.assign(worker=labels["worker"] + " again")])
    fit = cg.fit(cg.read_ratings(copied, scale=SCALE), model="ds-em")
    assert "checks of how the raters agree (unanimous items" in said(fit, "failed_predictive_check")
    assert assess(fit.check_agreement()).loc["unanimous items", "finding"] == "differs"


@pytest.mark.parametrize("model", ["auto", "dawid-skene", "majority", "ds-em"])
@pytest.mark.usefixtures("no_pictures")
def test_without_gold_the_limits_are_stated(crowd, model, tmp_path):
    fit = cg.fit(crowd.ratings, model=model, **SHORT)
    page = page_of(fit, tmp_path)
    assert "Have an expert grade 100 random items" in page.text["next"]
    for text in page.text["answer"] + page.text["verdict"], html.unescape(fit._repr_html_()):
        assert INVISIBLE in text
        assert "unchecked against gold" in text
        assert ("overconfident" in text) == (model != "auto")


@pytest.mark.usefixtures("no_pictures")
def test_a_baseline_with_gold_for_every_item_claims_no_calibration(crowd, tmp_path):
    page = page_of(cg.fit(crowd.ratings, crowd.truth, model="median"), tmp_path)
    assert "not calibrated on them" in page.text["verdict"]
    assert "none was left to estimate" in page.text["answer"]
    assert "items" not in page.rows


@pytest.mark.parametrize(
    ("n", "confidence", "finding"),
    [
        (200, 0.95, "overconfident"),
        (200, 0.5, "too cautious"),
        (200, 0.76, "confidence held"),
        (8, 0.76, "roughly"),
    ],
)
def test_the_check_on_gold_is_put_into_words(n, confidence, finding):
    right, ones = np.arange(n) % 4 > 0, np.ones(n, dtype=int)
    text = describe_check(GoldCheck(ones, ones, confidence * ones, right, ones > 0, ones, Level()))
    assert finding in text
    assert "75% right" in text


def test_ranges_that_miss_fail_the_check_on_gold():
    right, ones = np.arange(200) % 4 > 0, np.ones(200, dtype=int)
    assert "too narrow" in describe_check(
        GoldCheck(ones, ones, 0.75 * ones, right, right, ones, Level())
    )


def test_one_label_makes_a_report(tmp_path):
    fit = cg.fit(cg.simulate(1, 1, labels_per_item=1, scale=2).ratings, model="majority")
    page = page_of(fit, tmp_path)
    assert page.pictures == ["items", "workers", "confusion"]
    assert "have a single label" in page.text["verdict"]
    assert "no agreement to check" in page.text["agreement"]
    assert "No rater is flagged" in page.text["raters"]


@pytest.mark.usefixtures("no_pictures")
def test_a_large_crowd_gets_capped_tables(tmp_path):
    page = page_of(cg.fit(cg.simulate(8000, 800, scale=4).ratings, model="majority"), tmp_path)
    assert len(page.table("items")) == len(page.table("raters")) == 200
    assert "the 200 busiest of" in page.text["raters"]
    assert len(page.source) < 250_000


def test_a_failure_leaves_the_old_report(fit, tmp_path, monkeypatch):
    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(GradeFit, "plots", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit.report(tmp_path / "report.html", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(cg.InputError, match="it is a folder"):
        fit.report(tmp_path)


def test_a_percentage_is_never_rounded_to_all_or_nothing():
    shares = [0, 0.001, 0.5, 0.999, 1]
    assert list(map(percent, shares)) == ["0%", "<1%", "50%", ">99%", "100%"]


@pytest.mark.parametrize("method", ["save", "report"])
@pytest.mark.usefixtures("no_pictures")
def test_only_a_file_of_its_own_kind_is_replaced(crowd, method, tmp_path):
    crowd.ratings.to_frame().to_csv(labels := tmp_path / "labels.csv", index=False)
    before, write = labels.read_bytes(), getattr(cg.fit(labels, model="mean", scale=SCALE), method)
    with pytest.raises(cg.InputError, match="overwrite=True"):
        write(labels)
    assert labels.read_bytes() == before
    labels.chmod(0o600)
    write(labels, overwrite=True)
    write(labels)  # which is now of its own kind
    assert (labels.read_bytes() != before, labels.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize("scale", [[False, True], ["fail", "pass"], [1, 2]])
@pytest.mark.usefixtures("no_pictures")
def test_two_grades_show_as_a_percentage_under_the_users_own_noun(scale, tmp_path):
    passed = np.r_[np.arange(30) < 25, np.arange(30) < 15] * 1
    table = pd.DataFrame({"item": range(60), "worker": "ann", "label": np.array(scale)[passed]})
    table["system_id"] = ["new"] * 30 + ["old"] * 30
    gold = table.set_index("item")["label"]
    page = page_of(cg.fit(table, gold, groups="system_id", scale=scale, model="mean"), tmp_path)
    assert [row[2].split()[0] for row in page.table("answer")] == ["83.3%", "50.0%"]
    assert page.table("groups")[-1][2].startswith("+33.3 points")
    assert page.table("groups")[-1][-1] == "not clear: overconfident model"
    assert "Which of 2 systems is best?" in page.source
