// Builds the elements that both pages use. Text is never parsed as markup.
/* global createHtml */

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** Return the `label` of an activity or operation, after a swatch of its `color`. */
export function createSwatch({ label, color }) {
  const swatch = createElement("i", "swatch");
  swatch.style.background = color;
  return createElement("span", "category", swatch, label);
}

/** Replace the children of `parent`, unless they would look the same: that keeps the user's selection and focus. */
export function updateChildren(parent, ...children) {
  const replacement = createElement("div", "", ...children);
  if (replacement.innerHTML !== parent.innerHTML) parent.replaceChildren(...replacement.childNodes);
}

/**
 * Show `rows` in `parent` as a table, or `emptyText` if there are none.
 *
 * Each of `columns` has a `heading`, a `getCell(row)` that returns text or an element, and optionally a `className`.
 */
export function renderTable(parent, columns, rows, { emptyText = "", getRowClass = () => "", onSelect } = {}) {
  if (!rows.length) return updateChildren(parent, createElement("p", "note", emptyText));
  const table = createElement("table", "");
  const headings = table.createTHead().insertRow();
  for (const { heading, className } of columns) createHtml(headings, "th", className, heading);
  const body = table.createTBody();
  for (const row of rows) {
    const element = createHtml(body, "tr", getRowClass(row));
    for (const { heading, className, getCell } of columns) {
      const cell = createHtml(element, "td", className);
      cell.dataset.label = heading;
      cell.append(getCell(row));
    }
    if (!onSelect) continue;
    element.classList.add("selectable-row");
    element.tabIndex = 0;
    element.addEventListener("click", () => onSelect(row));
    element.addEventListener("keydown", (event) => event.key === "Enter" && onSelect(row));
  }
  updateChildren(parent, table);
}
