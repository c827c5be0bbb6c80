// The fleet page: a row for each rig, in the daemon's order, which puts trouble first.
/* global formatNumber */
import { createElement, createSwatch, getElement, renderTable } from "./elements.js";
import { createFormatter, formatCount, formatDuration, formatLabel } from "./format.js";

export function renderFleet(data, zone) {
  const isStale = (status) => status.age_s > data.stale_after_s;
  const counts = [`${formatNumber(data.warning_count, 0)} with warnings`, `${formatNumber(data.stale_count, 0)} stale`];
  document.title = `${data.warning_count ? `(${data.warning_count}) ` : ""}Fleet · rigstate`;
  getElement("fleet-counts").textContent = [formatCount(data.rig_count, "rig"), ...counts].join(" · ");
  renderTable(getElement("fleet-table"), listColumns(data.display, zone, isStale), data.rigs, {
    emptyText: data.rig_count ? "No rig matches the search." : "No rig has sent a frame yet.",
    getRowClass: (status) => (isStale(status) ? "stale" : ""),
  });
  const hiddenCount = data.match_count - data.rigs.length;
  getElement("fleet-note").textContent = hiddenCount ? `${formatCount(hiddenCount, "more rig")}: search to find one.` : "";
}

function listColumns(display, zone, isStale) {
  const format = createFormatter(display, zone);
  const createDepthColumn = (key) => ({
    heading: `${format.getChannel(key).name} (${format.getChannel(key).unit})`,
    className: "numeric",
    getCell: (status) => format.formatValue(key, status[key], 1),
  });
  const createStatusSwatch = (getStyle, field) => (status) =>
    createSwatch(getStyle(isStale(status) ? "unknown" : status[field]));
  const rigColumns = [
    { heading: "Active warnings", className: "wide", getCell: createWarningList },
    { heading: "Operation", getCell: createStatusSwatch(format.getOperation, "operation") },
  ];
  return [
    { heading: "Rig", className: "wide", getCell: createRigLink },
    ...(display.tracks_rig ? rigColumns : []),
    { heading: "Activity", getCell: createStatusSwatch(format.getActivity, "activity") },
    {
      heading: "For",
      className: "numeric",
      getCell: (status) => (isStale(status) ? "–" : formatDuration(status.activity_s)),
    },
    ...(display.tracks_rig ? ["bit_depth_m", "hole_depth_m"].map(createDepthColumn) : []),
    {
      heading: "Data age",
      className: "numeric",
      getCell(status) {
        const age = formatDuration(status.age_s);
        return isStale(status) ? createElement("span", "badge stale", `Stale ${age}`) : age;
      },
    },
  ];
}

function createRigLink({ rig }) {
  return Object.assign(createElement("a", "", rig), { href: `#${new URLSearchParams({ rig })}` });
}

function createWarningList({ warnings }) {
  const createLine = ({ kind, severity, message }) =>
    createElement("div", "", createElement("span", `badge ${severity}`, formatLabel(kind)), message);
  return warnings.length ? createElement("div", "", ...warnings.map(createLine)) : "";
}
