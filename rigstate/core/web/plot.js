// A plot of bars, points and lines on two axes. It needs charts.css, svg.js and time_axis.js.
/* global createSvg, createHtml, createScale, computeTicks, createLegend, showTooltip, observeWidth */
/* global createClock, computeTimeTicks */
/* exported createPlot */

const PLOT_MARGIN = { left: 50, right: 12, top: 22, bottom: 42 };
const MAX_PICK_DISTANCE_PX = 30;
const POINT_SHAPES = { circle: "m-3 0a3 3 0 1 0 0-.1z", up: "m0-4l4 7h-8z", down: "m0 4l4-7h-8z" };

/**
 * Draw a plot in `element`. `onSelect(range)` is called with the time range of a bar or point that the user clicks.
 *
 *   x, y     {title, range, inverted?, minStep?}; x may have a `zone`, which makes it a time axis
 *   series   [{name, color, shape, x, y, tooltips?, ranges?}]. `shape` is "circle", "up", "down", "line", "dashed",
 *            or "bar", which also has `base` and `width` arrays
 *            A tooltip has a row in each line, with a tab between its name and its value.
 *   height   in pixels
 */
function createPlot(element, plot, onSelect) {
  element.classList.add("chart", "plot");
  createLegend(element, plot.series);
  const svg = createSvg(element, "svg", { role: "img", "aria-label": `${plot.y.title} against ${plot.x.title}` });
  const tooltip = Object.assign(createHtml(element, "div", "chart-tooltip"), { hidden: true });
  let scales;
  observeWidth(element, (width) => (scales = drawPlot(svg, plot, width)));

  function findItem(event) {
    const box = svg.getBoundingClientRect();
    let [nearest, minDistance] = [null, MAX_PICK_DISTANCE_PX];
    for (const series of scales ? plot.series : [])
      series.tooltips?.forEach((text, index) => {
        const offsetX = box.left + scales.toX(series.x[index]) - event.clientX;
        const offsetY = series.shape === "bar" ? 0 : box.top + scales.toY(series.y[index]) - event.clientY;
        const distance = Math.hypot(offsetX, offsetY);
        if (distance < minDistance) [nearest, minDistance] = [{ text, range: series.ranges?.[index] }, distance];
      });
    return nearest;
  }
  svg.addEventListener("pointermove", (event) => {
    const item = findItem(event);
    svg.classList.toggle("selectable", Boolean(item?.range));
    if (item)
      showTooltip(
        tooltip,
        event,
        item.text.split("\n").map((line) => line.split("\t")),
      );
    else tooltip.hidden = true;
  });
  svg.addEventListener("pointerleave", () => (tooltip.hidden = true));
  svg.addEventListener("click", (event) => {
    const range = findItem(event)?.range;
    if (range) onSelect(range);
  });
}

function drawPlot(svg, { x, y, series, height }, width) {
  const { left, top } = PLOT_MARGIN;
  const [right, bottom] = [width - PLOT_MARGIN.right, height - PLOT_MARGIN.bottom];
  const toX = createScale(x.range, [left, right]);
  const toY = createScale(y.range, y.inverted ? [top, bottom] : [bottom, top]);
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);

  const tickCount = (right - left) / 76;
  const xTicks = x.zone
    ? computeTimeTicks(createClock(x.zone), x.range, tickCount)
    : computeTicks(x.range, tickCount, x.minStep);
  for (const { value, label, date } of xTicks) {
    const tickX = Math.min(toX(value), width - 3.4 * (date || label).length);
    createSvg(svg, "path", { d: `M${toX(value)} ${top}V${bottom}`, class: "grid" });
    createSvg(svg, "text", { x: tickX, y: bottom + 15, class: "x-tick" }, label);
    if (date) createSvg(svg, "text", { x: tickX, y: bottom + 29, class: "x-tick" }, date);
  }
  for (const { value, label } of computeTicks(y.range, (bottom - top) / 30)) {
    createSvg(svg, "path", { d: `M${left} ${toY(value)}H${right}`, class: "grid" });
    createSvg(svg, "text", { x: left - 5, y: toY(value) + 4, class: "y-tick" }, label);
  }
  createSvg(svg, "text", { x: left, y: top - 7, class: "panel-title" }, y.title);
  if (!x.zone) createSvg(svg, "text", { x: (left + right) / 2, y: height - 8, class: "x-title" }, x.title);
  const frame = { x: left, y: top, width: right - left, height: bottom - top };
  createSvg(svg, "rect", { ...frame, class: "frame" });
  const clipped = createSvg(svg, "svg", { ...frame, viewBox: Object.values(frame).join(" ") });
  for (const one of series)
    createSvg(clipped, "path", { d: formatPath(one, toX, toY), color: one.color, class: `series ${one.shape}` });
  return { toX, toY };
}

function formatPath({ shape, x, y, base, width }, toX, toY) {
  const formatItem = (value, index) => {
    if (shape === "bar") {
      const [left, right] = [-0.5, 0.5].map((side) => toX(value + side * width[index]));
      return `M${left} ${toY(base[index])}V${toY(base[index] + y[index])}H${right}V${toY(base[index])}z`;
    }
    const point = `${toX(value).toFixed(1)} ${toY(y[index]).toFixed(1)}`;
    return shape in POINT_SHAPES ? `M${point}${POINT_SHAPES[shape]}` : `${index ? "L" : "M"}${point}`;
  };
  return x.map(formatItem).join("");
}
