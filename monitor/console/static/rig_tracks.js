// A rig's tracks, which follow its latest frame or show a period that the user chose, read from the archive.
/* global createHtml, createTracks */
import { request } from "./api.js";
import { getElement } from "./elements.js";
import { toSeconds } from "./format.js";

const HOUR_S = 3600;
const PERIODS_S = { "1 h": HOUR_S, "3 h": 3 * HOUR_S, "12 h": 12 * HOUR_S, "24 h": 24 * HOUR_S, "7 d": 168 * HOUR_S, "30 d": 720 * HOUR_S };
const MAX_PERIOD_S = Math.max(...Object.values(PERIODS_S));
const FOLLOW_STEPS = 2000; // the tracks move on when the latest frame is this fraction of the period ahead
const MIN_MARGIN_S = 600;

/** Create the tracks for `context`. Returns `update(rigData)` and `showPeriod(start, end)`. */
export function openTracks({ rig, units, zone, signal }) {
  const element = document.createElement("div");
  getElement("tracks").replaceChildren(element);
  const chart = createTracks(element, { onRangeChange: setFixedRange });
  let periodS = PERIODS_S["3 h"];
  let fixedRange = null; // null while following
  let loadedRange = null;
  let isLoading = false;
  let rigData;

  const buttons = getElement("track-periods");
  buttons.replaceChildren();
  for (const [text, seconds] of Object.entries(PERIODS_S)) {
    const button = Object.assign(createHtml(buttons, "button", "", text), { value: seconds });
    button.addEventListener("click", () => {
      periodS = seconds;
      setFixedRange(null);
    });
  }

  const getLatest = () => toSeconds(rigData.status.time);
  const getRange = () => fixedRange ?? [getLatest() - periodS, getLatest()];
  function setFixedRange(range) {
    fixedRange = range;
    load();
  }
  function isLoaded([start, end]) {
    const tolerance = fixedRange ? 0 : periodS / FOLLOW_STEPS;
    return loadedRange && Math.max(Math.abs(start - loadedRange[0]), Math.abs(end - loadedRange[1])) <= tolerance;
  }
  async function load() {
    for (const button of buttons.children) button.ariaPressed = !fixedRange && Number(button.value) === periodS;
    if (!rigData || isLoading || isLoaded(getRange())) return;
    const range = getRange();
    isLoading = true;
    if (!loadedRange) getElement("tracks-note").textContent = "Loading…";
    try {
      const response = await request("history", { rig, units, start: Math.max(range[0], 0), end: range[1] + 1 }, signal);
      const history = await response.json();
      chart.setRange(range);
      chart.setData({ ...toChartData(history, rigData), zone, span: [getLatest() - MAX_PERIOD_S, getLatest()] });
      loadedRange = range;
      const pauseNote = fixedRange ? "Paused. Choose a period to follow the rig again." : "";
      getElement("tracks-note").textContent = history.times.length ? pauseNote : "No frames are stored for this period.";
    } catch (error) {
      if (!signal.aborted) getElement("tracks-note").textContent = `The tracks could not be loaded: ${error.message}`;
      return;
    } finally {
      isLoading = false;
    }
    if (fixedRange) load();
  }

  return {
    update(data) {
      rigData = data;
      load();
    },
    showPeriod(start, end) {
      const margin = Math.max((end - start) / 4, MIN_MARGIN_S);
      setFixedRange([start - margin, Math.min(end + margin, getLatest())]);
      element.scrollIntoView({ behavior: "smooth" });
    },
  };
}

function toChartData(history, { display, time_log: recentEntries = [], warnings: recentWarnings = [] }) {
  const toLegend = (styles) => ({ labels: styles.map(({ label }) => label), colors: styles.map(({ color }) => color) });
  const entries = mergeEvents(history.time_log, recentEntries);
  const operations = {
    name: "Operation",
    ...toLegend(display.operations),
    start: entries.map(({ start }) => toSeconds(start)),
    end: entries.map(({ end }) => toSeconds(end)),
    code: entries.map(({ operation }) => display.operations.findIndex(({ key }) => key === operation)),
  };
  return {
    times: history.times,
    maxStep: history.max_step_s,
    panelHeight: 64,
    channels: display.channels.map(({ key, factor, ...style }) => ({
      ...style,
      values: history.values[key].map((value) => (value ?? NaN) / factor),
    })),
    bands: [...(display.tracks_rig ? [operations] : []), { name: "Activity", ...toLegend(display.activities), ...history.activities }],
    marks: mergeEvents(history.warnings, recentWarnings).map(({ start, end, message }) => ({
      start: toSeconds(start),
      end: end && toSeconds(end),
      label: message,
    })),
  };
}

/** Return `archived` and `recent` events in time order. A recent one replaces its archived version. */
function mergeEvents(archived, recent) {
  const byKey = new Map([...archived, ...recent].map((event) => [`${event.start} ${event.kind}`, event]));
  return [...byKey.values()].sort((first, second) => toSeconds(first.start) - toSeconds(second.start));
}
