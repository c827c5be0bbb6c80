// A rig's page: its active warnings and latest values, above its tracks and tables.
import { createElement, createSwatch, getElement, updateChildren } from "./elements.js";
import { createFormatter, formatDuration, formatLabel } from "./format.js";
import { openReportForm } from "./report_form.js";
import { renderEventTables } from "./rig_tables.js";
import { openTracks } from "./rig_tracks.js";

const CLEARED_IDS = ["active-warnings", "rig-tiles", "warnings", "time-log", "connections", "inactive-detectors"];

/** Prepare the page for `context`: a `rig`, `units`, `zone` and abort `signal`. Returns the function that renders it. */
export function openRigPage(context) {
  getElement("rig-name").textContent = context.rig;
  for (const id of CLEARED_IDS) getElement(id).replaceChildren();
  const tracks = openTracks(context);
  const setLatestDay = openReportForm(context);

  return function renderRig(data) {
    const { status, display } = data;
    const format = createFormatter(display, context.zone);
    const isStale = status.age_s > data.stale_after_s;
    const staleText = `Stale: no data for ${formatDuration(status.age_s)}. The last frame was at ${format.formatTime(status.time)}.`;
    document.title = `${status.warnings.length ? `(${status.warnings.length}) ` : ""}${context.rig} · rigstate`;
    Object.assign(getElement("rig-stale"), { hidden: !isStale, textContent: isStale ? staleText : "" });
    updateChildren(getElement("active-warnings"), ...status.warnings.map((warning) => createAlert(warning, format)));
    getElement("rig-tiles").classList.toggle("stale", isStale);
    updateChildren(getElement("rig-tiles"), ...createTiles(data, format));
    getElement("rig-events").hidden = getElement("report-form").hidden = !display.tracks_rig;
    if (display.tracks_rig) renderEventTables(data, format, tracks.showPeriod);
    setLatestDay(format.formatDate(status.time));
    tracks.update(data);
  };
}

function createAlert({ start, severity, message }, format) {
  const text = `${message} · ${severity} severity, since ${format.formatShortTime(start)}`;
  return createElement("p", `active-warning ${severity}`, text);
}

function createTile(label, value, remark = "") {
  const parts = [createElement("span", "", label), createElement("strong", "", value), createElement("small", "", remark)];
  return createElement("div", "tile", ...parts);
}

function createOperationTile({ status, time_log: entries }, format) {
  const remark = entries.length ? `as of ${format.formatShortTime(entries.at(-1).end)}` : "";
  return createTile("Operation", createSwatch(format.getOperation(status.operation)), remark);
}

function createTiles(data, format) {
  const { status, display, values } = data;
  const state = status.state === "unknown" ? "" : `, ${formatLabel(status.state).toLowerCase()}`;
  const tracked = display.tracks_rig ? { bit_depth_m: status.bit_depth_m, hole_depth_m: status.hole_depth_m } : {};
  const channelTiles = display.channels.flatMap(({ key, name, unit }) => {
    const value = tracked[key] ?? values[key];
    const isMissing = status.lacking.includes(key);
    if (value === null && !isMissing) return [];
    const remark = isMissing ? (value === null || !(key in tracked) ? "no working sensor" : "estimated") : "";
    return [createTile(name, `${format.formatValue(key, value)} ${unit}`, remark)];
  });
  return [
    ...(display.tracks_rig ? [createOperationTile(data, format)] : []),
    createTile("Activity", createSwatch(format.getActivity(status.activity)), formatDuration(status.activity_s) + state),
    createTile("Last frame", format.formatTime(status.time).slice(11), `received ${formatDuration(status.age_s)} ago`),
    ...channelTiles,
  ];
}
