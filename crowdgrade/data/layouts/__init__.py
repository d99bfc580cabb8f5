"""From a table to its labels."""

from crowdgrade.data import columns
from crowdgrade.data.formats import read_table
from crowdgrade.data.table import Labels, Request


def read_labels(source: object, request: Request, sheet: str | None) -> Labels:
    """Find the labels in a source."""
    table = read_table(source, sheet)
    names = {
        role: columns.named(table, getattr(request, role), role)
        or [columns.only(table, columns.usual(table.columns, role), role)]
        for role in ("item", "worker", "label")
    }
    item, worker, label = (columns.ids_from(table, found) for found in names.values())
    note = f"Columns: {', '.join(f'{role} from {found[0]!r}' for role, found in names.items())}."
    return Labels(table.name, item, worker, label, table.locate, (note,))
