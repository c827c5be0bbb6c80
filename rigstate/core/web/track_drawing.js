// Draws one view of the tracks as SVG: the bands, the marks, a panel for each group of channels, and the time axis.
/* global createSvg, createScale, computeTicks, computeTimeTicks, computeSegments, computeValueRange, computeBandRuns */
/* exported drawTracks */

const TRACK_MARGIN = { left: 50, right: 6, bottom: 34 };
const BAND_HEIGHT = 16;
const PANEL_TITLE_HEIGHT = 20;
const PRINTED_PANELS_HEIGHT = 570; // so that the chart fits on one page under a report's headlines
const MARK_COLOR = "#c1121f";
const MAX_SECONDARY_DISTANCE = 100; // in the panel's unit

/** Draw `data` over `range` into `svg`, and return the view. */
function drawTracks(svg, data, range, width, isPrinting) {
  const [left, right] = [TRACK_MARGIN.left, width - TRACK_MARGIN.right];
  const view = { start: range[0], end: range[1], pixelCount: right - left, left, right, width };
  view.toX = createScale(range, [left, right]);
  view.ticks = computeTimeTicks(data.clock, range, view.pixelCount / 76);
  view.bandRuns = data.bands.map((band) => computeBandRuns(band, view));
  svg.replaceChildren();

  let top = data.marks.length ? 14 : 0;
  data.bands.forEach((band, index) => {
    const group = createSvg(svg, "g", { class: "band" });
    createSvg(group, "text", { x: left - 5, y: top + 11, class: "band-name" }, band.name);
    drawRuns(group, band, view.bandRuns[index], left, top, BAND_HEIGHT);
    top += BAND_HEIGHT + 3;
  });
  const panels = Map.groupBy(data.channels, (channel) => channel.panel ?? channel.name);
  const maxPanelHeight = isPrinting ? Math.floor(PRINTED_PANELS_HEIGHT / panels.size) - PANEL_TITLE_HEIGHT : Infinity;
  view.panelHeight = Math.min(data.panelHeight, maxPanelHeight);
  for (const [title, channels] of panels) {
    top += PANEL_TITLE_HEIGHT;
    drawPanel(createSvg(svg, "g", { class: "panel", "data-title": title }), data, view, channels, top);
    top += view.panelHeight;
  }
  drawMarks(svg, data.marks, view, top);
  for (const { value, label, date } of view.ticks) {
    const x = view.toX(value);
    const halfWidth = 3.4 * label.length;
    createSvg(svg, "text", { x: Math.min(x, width - halfWidth), y: top + 15, class: "x-tick" }, label);
    if (date) createSvg(svg, "text", { x: Math.min(x, width - 36), y: top + 29, class: "x-tick" }, date);
  }
  view.cursor = createSvg(svg, "rect", { class: "cursor", y: 0, height: top, width: 0 });
  svg.setAttribute("viewBox", `0 0 ${width} ${top + TRACK_MARGIN.bottom}`);
  return view;
}

function drawRuns(parent, band, runs, left, top, height) {
  for (const [code, codeRuns] of Map.groupBy(runs, (run) => run.code)) {
    const rectangles = codeRuns.map(({ first, stop }) => `M${left + first} ${top}v${height}H${left + stop}V${top}z`);
    createSvg(parent, "path", { d: rectangles.join(""), fill: band.colors[code] });
  }
}

function drawPanel(group, data, view, channels, top) {
  const { left, right, panelHeight: height } = view;
  const segments = channels.map((channel) => computeSegments(data, channel, view));
  const listValues = ({ values, axisMin = -Infinity }, index) =>
    segments[index].flat().map((i) => Math.max(values[i], axisMin));
  const valueRange = computePanelRange(channels.map(listValues));
  const toY = createScale(valueRange, channels[0].inverted ? [0, height] : [height, 0]);

  const title = createSvg(group, "text", { x: left, y: top - 5, class: "panel-title" });
  const unit = channels[0].unit ? ` (${channels[0].unit})` : "";
  title.textContent = channels
    .map(({ name }, index) => (index ? `${name.toLowerCase()} dashed` : name + unit))
    .join(", ");
  if (data.bands.length)
    drawRuns(createSvg(group, "g", { class: "tint" }), data.bands.at(-1), view.bandRuns.at(-1), left, top, height);
  for (const { value } of view.ticks)
    createSvg(group, "path", { d: `M${view.toX(value)} ${top}v${height}`, class: "grid" });
  for (const { value, label } of computeTicks(valueRange, Math.max(height / 18, 3))) {
    createSvg(group, "path", { d: `M${left} ${top + toY(value)}H${right}`, class: "grid" });
    createSvg(group, "text", { x: left - 5, y: top + toY(value) + 4, class: "y-tick" }, label);
  }
  createSvg(group, "rect", { x: left, y: top, width: right - left, height, class: "frame" });

  const clipped = createSvg(group, "svg", { x: left, y: top, width: right - left, height });
  channels.forEach(({ values }, index) => {
    const formatPoint = (i) => `${(view.toX(data.times[i]) - left).toFixed(1)} ${toY(values[i]).toFixed(1)}`;
    const d = segments[index].map((segment) => `M${segment.map(formatPoint).join("L")}`).join("");
    createSvg(clipped, "path", { d, class: index ? "trace secondary" : "trace" });
  });
}

// A hole depth far below the bit is left out of the range, or a stand's travel would be a flat line.
function computePanelRange([primary, ...others]) {
  if (!primary.length) return computeValueRange(others.flat());
  const [min, max] = computeValueRange(primary);
  const limit = max + Math.max(2 * (max - min), MAX_SECONDARY_DISTANCE);
  const nearby = others.flat().filter((value) => value > max && value < limit);
  return nearby.length ? [min, Math.max(max, computeValueRange([min, ...nearby])[1])] : [min, max];
}

function drawMarks(svg, marks, view, bottom) {
  for (const { start, end, color = MARK_COLOR } of marks) {
    if (start > view.end || (end ?? Infinity) < view.start) continue;
    const [x, endX] = [Math.max(start, view.start), Math.min(end ?? Infinity, view.end)].map(view.toX);
    const group = createSvg(svg, "g", { class: "mark", fill: color });
    createSvg(group, "rect", { x, y: 10, width: Math.max(endX - x, 1.5), height: bottom - 10 });
    createSvg(group, "path", { d: `M${x - 6} 1h12l-6 11z` });
  }
}
