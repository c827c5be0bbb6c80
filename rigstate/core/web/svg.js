// What every chart shares: elements, scales, ticks, legends, tooltips, and redrawing for the screen or for paper.
/* exported createSvg, createHtml, createScale, computeTicks, formatNumber, createLegend, showTooltip, observeWidth */
/* exported PRINT_WIDTH_PX */

const PRINT_WIDTH_PX = 700; // fits A4 and Letter

/** Append an SVG element to `parent`. `text` is never parsed as markup. */
function createSvg(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/** Append an HTML element to `parent`. `text` is never parsed as markup. */
function createHtml(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/** Return the linear function that maps the first interval onto the second. */
function createScale([fromLow, fromHigh], [toLow, toHigh]) {
  return (value) => toLow + ((value - fromLow) / (fromHigh - fromLow)) * (toHigh - toLow);
}

/** Return at most about `maxCount` round values from `low` to `high`, each with its label. */
function computeTicks([low, high], maxCount, minStep = 0) {
  const roughStep = Math.max((high - low) / maxCount, minStep, 1e-12 * Math.abs(high));
  const magnitude = 10 ** Math.floor(Math.log10(roughStep));
  const step = magnitude * [1, 2, 5, 10].find((multiple) => multiple * magnitude >= roughStep);
  const decimals = Math.min(20, Math.max(0, -Math.floor(Math.log10(step))));
  const ticks = [];
  for (let index = Math.ceil(low / step); index * step <= high; index++)
    ticks.push({ value: index * step, label: formatNumber(index * step, decimals) });
  return ticks;
}

function formatNumber(value, decimals) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", { ...digits, signDisplay: "negative" });
}

/** Append a legend of `entries`, each with a `name`, a `color` and optionally a `shape`, after a `heading`. */
function createLegend(parent, entries, heading = "") {
  const legend = createHtml(parent, "div", "chart-legend");
  if (heading) createHtml(legend, "b", "", heading);
  for (const { name, color, shape = "" } of entries) {
    const entry = createHtml(legend, "span");
    createHtml(entry, "i", shape).style.color = color;
    entry.append(name);
  }
}

/** Fill `tooltip` with `rows` of a name and an optional value, and show it beside the pointer of `event`. */
function showTooltip(tooltip, event, rows) {
  tooltip.replaceChildren();
  for (const [name, value] of rows) {
    createHtml(tooltip, "span", value === undefined ? "wide" : "", name);
    if (value !== undefined) createHtml(tooltip, "b", "", value);
  }
  tooltip.hidden = false;
  const [width, height] = [tooltip.offsetWidth, tooltip.offsetHeight];
  const fitsRight = event.clientX + width + 24 < document.documentElement.clientWidth;
  tooltip.style.left = `${fitsRight ? event.clientX + 16 : Math.max(4, event.clientX - width - 16)}px`;
  tooltip.style.top = `${Math.max(4, Math.min(event.clientY - height / 2, innerHeight - height - 4))}px`;
}

/** Call `draw(width, isPrinting)` when `element` is first shown, when it is resized, and around printing. */
function observeWidth(element, draw) {
  let screenWidth = 0;
  let isPrinting = false;
  new ResizeObserver(([{ contentRect }]) => {
    const width = Math.floor(contentRect.width);
    if (isPrinting || !width || width === screenWidth) return;
    screenWidth = width;
    requestAnimationFrame(() => isPrinting || draw(width));
  }).observe(element);
  addEventListener("beforeprint", () => {
    isPrinting = true;
    draw(PRINT_WIDTH_PX / (element.closest(".columns")?.childElementCount ?? 1), true);
  });
  addEventListener("afterprint", () => {
    isPrinting = false;
    if (screenWidth) draw(screenWidth);
  });
}
