// The tables of a rig's page: warnings, the time log and connections, newest first.
/* global formatNumber */
import { createElement, createSwatch, getElement, renderTable } from "./elements.js";
import { formatDuration, formatLabel, toSeconds } from "./format.js";

const CONNECTION_PHASES = ["weight_to_slip", "slip_to_slip", "slip_to_weight", "weight_to_weight"];

/** Render the events in `data`. Selecting a row calls `showPeriod(start, end)`. */
export function renderEventTables(data, format, showPeriod) {
  const onSelect = ({ start, end }) => showPeriod(toSeconds(start), toSeconds(end ?? data.status.time));
  const render = (id, columns, rows, emptyText, getRowClass) =>
    renderTable(getElement(id), columns, rows.toReversed(), { emptyText, getRowClass, onSelect });

  const notices = data.notices.map(({ time, ...notice }) => ({ ...notice, start: time, end: time }));
  const warnings = [...data.warnings, ...notices].sort((first, second) => toSeconds(first.start) - toSeconds(second.start));
  const provisional = new Set(data.time_log.slice(data.time_log.length - data.provisional_entry_count));
  render("warnings", listWarningColumns(format), warnings, "No warnings.");
  render("time-log", listTimeLogColumns(format, provisional), data.time_log, "Nothing is logged yet.", (row) =>
    provisional.has(row) ? "provisional" : "",
  );
  render("connections", listConnectionColumns(format), data.connections, "No connection is confirmed.");

  const inactive = Object.entries(data.inactive_detectors).map(([kind, reason]) => `${formatLabel(kind)} (${reason})`);
  getElement("inactive-detectors").textContent = inactive.length ? `Not monitored: ${inactive.join(", ")}.` : "";
}

function createDepthColumn(format, label, key, decimals = 0) {
  const heading = `${label} (${format.getChannel("bit_depth_m").unit})`;
  return { heading, className: "numeric", getCell: (row) => format.formatValue("bit_depth_m", row[key], decimals) };
}

function listWarningColumns(format) {
  const formatValues = (channel, ...values) =>
    channel && values.every((value) => value !== null)
      ? `${values.map((value) => format.formatValue(channel, value)).join(" to ")} ${format.getChannel(channel).unit}`
      : "";
  const createKind = ({ kind, severity }) =>
    severity ? createElement("span", `badge ${severity}`, `${formatLabel(kind)}, ${severity}`) : "Notice";
  return [
    { heading: "Start", getCell: (row) => format.formatShortTime(row.start) },
    { heading: "End", getCell: (row) => (row.end ? format.formatShortTime(row.end) : "active") },
    { heading: "Kind", getCell: createKind },
    { heading: "Message", className: "wide", getCell: (row) => row.message },
    { heading: "Observed", className: "numeric", getCell: (row) => formatValues(row.channel, row.observed) },
    {
      heading: "Expected range",
      className: "numeric",
      getCell: (row) => formatValues(row.channel, row.expected_low, row.expected_high),
    },
  ];
}

function listTimeLogColumns(format, provisional) {
  const createOperation = (row) =>
    createElement("span", "", createSwatch(format.getOperation(row.operation)), provisional.has(row) ? " (provisional)" : "");
  return [
    { heading: "Start", getCell: (row) => format.formatShortTime(row.start) },
    { heading: "Duration", className: "numeric", getCell: (row) => formatDuration(row.duration_s) },
    { heading: "Operation", getCell: createOperation },
    createDepthColumn(format, "From", "start_bit_depth_m"),
    createDepthColumn(format, "To", "end_bit_depth_m"),
    createDepthColumn(format, "Drilled", "drilled_m", 1),
  ];
}

function listConnectionColumns(format) {
  return [
    { heading: "Slips set", getCell: (row) => format.formatShortTime(row.slips_set) },
    createDepthColumn(format, "Depth", "hole_depth_m"),
    ...CONNECTION_PHASES.map((phase) => ({
      heading: `${formatLabel(phase)} (min)`,
      className: "numeric",
      getCell: (row) => formatNumber(row[`${phase}_s`] / 60, 1),
    })),
  ];
}
