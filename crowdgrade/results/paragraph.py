"""A fit described for the methods section of a paper."""

import json

from crowdgrade.methods import description
from crowdgrade.results.findings import Finding
from crowdgrade.storage.layout import Record


def methods_paragraph(record: Record, caveats: list[Finding]) -> str:
    """Return the paragraph, the works that it cites, and the caveats."""
    attrs = record.tree.attrs
    versions = {
        "crowdgrade": attrs["crowdgrade_version"],
        **json.loads(attrs.get("versions", "{}")),
    }
    software = f"We used {description.listed([*map(' '.join, versions.items())])}."
    text = " ".join([*description.describe_model(record), software])
    works = description.WORKS
    cited = sorted({work for citation, work in works.items() if citation in text})
    limits = "\n".join(["Caveats:", *(f"- {finding}" for finding in caveats)]) * bool(caveats)
    return "\n\n".join(filter(None, [text, "\n".join(cited), limits]))
