// The tracks chart: channels against time, under bands of intervals, with marks. Times are in epoch seconds.
// It needs charts.css, and the scripts that `TRACK_SCRIPTS` in assets.py lists before this one.
/* global createSvg, createHtml, createScale, createLegend, formatNumber, showTooltip, observeWidth, createClock */
/* global computeMaxDropout, findValue, findCode, drawTracks */
/* exported createTracks */

const MIN_RANGE_S = 20;
const MIN_DRAG_PX = 6;
const TRACK_BUTTONS = [
  { text: "‹", label: "Earlier", shift: -0.5, zoom: 1 },
  { text: "›", label: "Later", shift: 0.5, zoom: 1 },
  { text: "+", label: "Zoom in", shift: 0, zoom: 1 / 3 },
  { text: "−", label: "Zoom out", shift: 0, zoom: 3 },
];

/**
 * Create a tracks chart in `element`, and return its `setData(data)`, `setRange(range)` and `getRange()`.
 *
 * A range is `[start, end]`, or null for the whole span. `setData` keeps the range. `onRangeChange(range)` is called
 * when the user zooms, pans or resets, and not by `setRange`. Arrays in `data` may be plain or typed:
 *
 *   times        increasing
 *   channels     [{name, unit, values, decimals, panel?, inverted?, axisMin?}]; null or NaN where one is missing.
 *                Values below `axisMin` are sensor faults, and do not extend the axis.
 *                Channels with the same `panel` share an axis, and those after the first are dashed.
 *   bands?       [{name, labels, colors, start, end, code}]: sorted intervals, whose `code` indexes `labels`.
 *                The last band also tints the panels.
 *   marks?       [{start, end, label, color?}]; `end` is null while one is open
 *   zone?        an IANA name; "UTC"
 *   span?        the whole range, beyond which the user cannot pan; that of `times`
 *   maxStep?     samples further apart have a break between them; 300
 *   panelHeight? in pixels; 84
 */
function createTracks(element, { onRangeChange = () => {} } = {}) {
  element.classList.add("chart", "tracks");
  const header = createHtml(element, "div", "chart-header");
  const legends = createHtml(header, "div");
  const toolbar = createHtml(header, "div", "chart-toolbar");
  const svg = createSvg(element, "svg", { role: "img", "aria-label": "Channels against time" });
  const caption = createHtml(element, "div", "chart-caption");
  const tooltip = Object.assign(createHtml(element, "div", "chart-tooltip"), { hidden: true });
  let data, view, width, isPrinting, dragStart;
  let range = null;

  const getRange = () => range ?? data.span;
  function draw() {
    if (!data || !width) return;
    view = drawTracks(svg, data, getRange(), width, isPrinting);
    const [start, end] = getRange().map(data.clock.formatTime);
    caption.textContent = `${start} to ${end} ${data.clock.formatZone(view.start)}`;
  }
  function setData(newData) {
    data = prepareTrackData(newData);
    legends.replaceChildren();
    for (const { name, labels, colors, code } of data.bands) {
      const codes = [...new Set(code)].sort((first, second) => first - second);
      createLegend(
        legends,
        codes.map((index) => ({ name: labels[index], color: colors[index] })),
        name,
      );
    }
    draw();
  }
  function setRange(newRange) {
    range = newRange;
    draw();
  }
  function changeRange(newRange) {
    if (!data) return;
    setRange(newRange && clampRange(newRange, data.span));
    onRangeChange(range);
  }
  function getPointerTime(event) {
    const box = svg.getBoundingClientRect();
    const x = ((event.clientX - box.left) * view.width) / box.width;
    return createScale([view.left, view.right], getRange())(Math.max(view.left, Math.min(x, view.right)));
  }
  function showCursor(event) {
    if (!view) return;
    const time = getPointerTime(event);
    const [x, anchorX] = [time, dragStart ?? time].map(view.toX);
    view.cursor.setAttribute("x", Math.min(x, anchorX));
    view.cursor.setAttribute("width", Math.max(Math.abs(x - anchorX), 0.5));
    showTooltip(tooltip, event, listTooltipRows(data, view, time));
  }
  function hideCursor() {
    tooltip.hidden = true;
    view?.cursor.setAttribute("width", 0);
  }

  for (const { text, label, shift, zoom } of TRACK_BUTTONS) {
    const button = Object.assign(createHtml(toolbar, "button", "", text), { title: label, ariaLabel: label });
    button.addEventListener("click", () => {
      const [start, end] = getRange();
      const [center, halfLength] = [start + (0.5 + shift) * (end - start), (zoom * (end - start)) / 2];
      changeRange([center - halfLength, center + halfLength]);
    });
  }
  createHtml(toolbar, "button", "", "Reset").addEventListener("click", () => changeRange(null));
  svg.addEventListener("dblclick", () => changeRange(null));
  svg.addEventListener("pointermove", showCursor);
  svg.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideCursor());
  addEventListener("scroll", hideCursor);
  svg.addEventListener("pointerdown", (event) => {
    showCursor(event);
    if (!view || event.pointerType === "touch" || event.button) return; // a finger scrolls the page
    dragStart = getPointerTime(event);
    svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointerup", (event) => {
    if (dragStart === undefined) return;
    const [start, end] = [dragStart, getPointerTime(event)].sort((first, second) => first - second);
    dragStart = undefined;
    if (view.toX(end) - view.toX(start) >= MIN_DRAG_PX) changeRange([start, end]);
  });
  observeWidth(element, (...layout) => {
    [width, isPrinting] = layout;
    draw();
  });
  return { setData, setRange, getRange };
}

function prepareTrackData({ times, channels, zone = "UTC", span = [times[0] ?? 0, times.at(-1) ?? 0], ...options }) {
  return {
    ...{ bands: [], marks: [], maxStep: 300, panelHeight: 84, ...options },
    times,
    span: [span[0], Math.max(span[1], span[0] + 1)],
    clock: createClock(zone),
    channels: channels
      .filter(({ values }) => values.some(Number.isFinite))
      .map((channel) => ({ ...channel, maxDropout: computeMaxDropout(times, channel.values) })),
  };
}

/** Move a range into `span`. Returns null if it covers all of `span`. */
function clampRange([start, end], span) {
  const length = Math.max(end - start, MIN_RANGE_S);
  if (length >= span[1] - span[0]) return null;
  const clampedStart = Math.max(span[0], Math.min(start, span[1] - length));
  return [clampedStart, clampedStart + length];
}

function listTooltipRows(data, view, time) {
  const tolerance = (MIN_DRAG_PX * (view.end - view.start)) / view.pixelCount;
  const marks = data.marks.filter(
    ({ start, end }) => start - tolerance <= time && time <= (end ?? Infinity) + tolerance,
  );
  const formatValue = ({ unit = "", decimals = 1 }, value) =>
    Number.isFinite(value) ? `${formatNumber(value, decimals)} ${unit}` : "no data";
  return [
    [data.clock.formatTime(time)],
    ...data.bands.map((band) => [band.name, band.labels[findCode(band, time)] ?? "no data"]),
    ...data.channels.map((channel) => [channel.name, formatValue(channel, findValue(data, channel, time))]),
    ...marks.slice(0, 4).map(({ label }) => [label]),
  ];
}
