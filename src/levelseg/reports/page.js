// Sorts a table by a column: numbers by value, other text naturally, and empty cells last.
const collator = new Intl.Collator(undefined, { numeric: true });

function compare(one, other) {
  const difference = Number(one) - Number(other);
  return Number.isNaN(difference) ? collator.compare(one, other) : difference;
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const each of heading.parentElement.children) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const rows = Array.from(body.rows, (row) => [row.cells[heading.cellIndex].textContent, row]);
    rows.sort(([one], [other]) => (one === "") - (other === "") || sign * compare(one, other));
    for (const [, row] of rows) body.append(row);
  });
}
