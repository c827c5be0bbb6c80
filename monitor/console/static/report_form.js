// Downloads a rig's morning report.
import { request } from "./api.js";
import { getElement } from "./elements.js";

/** Connect the form for `context`. Returns a function that takes the rig's latest day, which is the default. */
export function openReportForm({ rig, units, zone, signal }) {
  const [day, status] = [getElement("report-day"), getElement("report-status")];
  day.value = status.textContent = "";

  async function downloadReport(event) {
    event.preventDefault();
    status.textContent = "Writing…";
    try {
      const response = await request("morning-report", { rig, units, zone, day: day.value }, signal);
      const href = URL.createObjectURL(await response.blob());
      Object.assign(document.createElement("a"), { href, download: `${rig} ${day.value}.html` }).click();
      URL.revokeObjectURL(href);
      status.textContent = "";
    } catch (error) {
      if (!signal.aborted) status.textContent = error.message;
    }
  }
  getElement("report-form").addEventListener("submit", downloadReport, { signal });

  return function setLatestDay(latestDay) {
    if (!day.value && document.activeElement !== day) day.value = latestDay;
    day.max = latestDay;
  };
}
