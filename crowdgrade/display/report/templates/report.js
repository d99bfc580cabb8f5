// Sorting and searching. The page is complete without them.
const collator = new Intl.Collator(undefined, { numeric: true });

function compareCells(a, b) {
  return "key" in a.dataset ? a.dataset.key - b.dataset.key : collator.compare(a.textContent, b.textContent);
}

function addSorting(table) {
  const headings = [...table.tHead.rows[0].cells], body = table.tBodies[0];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      body.append(...[...body.rows].sort((a, b) => sign * compareCells(a.cells[column], b.cells[column])));
    });
  });
}

function addSearch(table) {
  const rows = [...table.tBodies[0].rows], label = `Search these ${rows.length} rows`;
  const box = Object.assign(document.createElement("input"), { type: "search", placeholder: label, ariaLabel: label });
  const found = document.createElement("small");
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
    found.textContent = wanted && `${rows.filter((row) => !row.hidden).length} found`;
  });
  table.parentElement.before(box, found);
}

for (const table of document.querySelectorAll("table.sortable")) {
  addSorting(table);
  if (table.tBodies[0].rows.length > 12) addSearch(table);
}
