const table = document.getElementById("studies");
const [search, label, opacity] = ["search", "label", "opacity"].map((id) => document.getElementById(id));
const headers = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator(undefined, { numeric: true });
const studies = [...table.tBodies[0].rows].map((row) => {
  const cells = [...row.cells].map((cell) => cell.textContent.trim());
  return { row, cells, text: cells.filter((_, column) => !isNumeric(column)).join(" ").toLowerCase() };
});

function isNumeric(column) {
  return !headers[column].classList.contains("head");
}

function sortBy(column) {
  const order = headers[column].ariaSort;
  const rising = order ? order === "descending" : !isNumeric(column);
  const compare = isNumeric(column) ? (a, b) => a - b : collator.compare;
  studies.sort(({ cells: { [column]: a } }, { cells: { [column]: b } }) =>
    a && b ? (rising ? compare(a, b) : compare(b, a)) : !a - !b, // an empty cell comes last either way
  );
  for (const header of headers) header.ariaSort = null;
  headers[column].ariaSort = rising ? "ascending" : "descending";
  table.tBodies[0].replaceChildren(); // moving rows within a table would restyle it for each
  table.tBodies[0].append(...studies.map(({ row }) => row));
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const { row, text } of studies) {
    const isOpaqueEnough = !opacity.value || parseFloat(row.dataset.opacity) >= opacity.valueAsNumber;
    const hasLabel = !label.value || row.dataset.result === label.value;
    row.hidden = !(isOpaqueEnough && hasLabel && words.every((word) => text.includes(word)));
  }
  document.getElementById("count").textContent = `${studies.filter(({ row }) => !row.hidden).length} shown`;
}

headers.forEach((header, column) => header.addEventListener("click", () => sortBy(column)));
for (const input of [search, label, opacity]) input.addEventListener("input", filter);
addEventListener("pageshow", filter); // going back restores what was typed
