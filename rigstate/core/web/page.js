// Makes a page's tables sortable and legible at any width, and opens folded blocks for links and for printing.

function getSortKey(cell) {
  const text = cell.textContent.trim();
  return /^-?[\d,.]+%?$/.test(text) ? parseFloat(text.replaceAll(",", "")) : text;
}

// A missing value sorts last in both directions.
function sortTable(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const keyed = [...body.rows].map((row) => ({ row, key: getSortKey(row.cells[heading.cellIndex]) }));
  const compare = (first, second) =>
    typeof first === "number" && typeof second === "number"
      ? first - second
      : String(first).localeCompare(second, "en", { numeric: true });
  keyed.sort(({ key: first }, { key: second }) => (first === "-") - (second === "-") || sign * compare(first, second));
  body.append(...keyed.map(({ row }) => row));
}

// A table that is too wide shows each row as a card, so that no number is cut.
function fitTable(container) {
  container.classList.remove("cards");
  if (container.scrollWidth <= container.clientWidth) return;
  const headings = [...container.querySelectorAll("th")].map((heading) => heading.textContent);
  for (const cell of container.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
  container.classList.add("cards");
}

function revealTarget(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let block = target?.closest("details"); block; block = block.parentElement.closest("details")) block.open = true;
}

const tableWidths = new WeakMap();
const tableObserver = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (tableWidths.get(target) === target.offsetWidth) continue;
    tableWidths.set(target, target.offsetWidth);
    requestAnimationFrame(() => fitTable(target));
  }
});
document.querySelectorAll(".table").forEach((container) => tableObserver.observe(container));

// A heading holds no button, which would keep Chromium from repeating it on each printed page.
document.querySelectorAll("th").forEach((heading) => (heading.tabIndex = 0));
addEventListener("keydown", ({ target, key }) => key === "Enter" && target.matches("th") && sortTable(target));
addEventListener("click", ({ target }) => {
  if (target.matches("th")) sortTable(target);
  if (target.closest("a")) revealTarget(target.closest("a").hash);
});
revealTarget(location.hash);

addEventListener("beforeprint", () => {
  const closedBlocks = document.querySelectorAll("details:not([open])");
  closedBlocks.forEach((block) => (block.open = true));
  addEventListener("afterprint", () => closedBlocks.forEach((block) => (block.open = false)), { once: true });
});
