// Shows the page that the address names, and a banner while the daemon cannot be reached.
import { RequestError, poll } from "./api.js";
import { getElement } from "./elements.js";
import { renderFleet } from "./fleet_page.js";
import { openRigPage } from "./rig_page.js";

const SEARCH_DELAY_MS = 200;

let controller = new AbortController();
let lastContact = new Date();
let searchTimer;

function showBanner(text) {
  Object.assign(getElement("banner"), { textContent: text, hidden: !text });
  document.body.classList.toggle("disconnected", Boolean(text));
}

function showError(error) {
  const lostText = `No contact with the daemon since ${lastContact.toLocaleTimeString()}. This page is out of date.`;
  showBanner(error instanceof RequestError ? error.message : `${lostText} Retrying…`);
  document.title = "No contact · rigstate";
}

function openPage() {
  controller.abort();
  controller = new AbortController();
  const rig = new URLSearchParams(location.hash.slice(1)).get("rig");
  const [units, zone] = ["units", "zone"].map((id) => getElement(id).value);
  const { signal } = controller;
  getElement("fleet-page").hidden = rig !== null;
  getElement("rig-page").hidden = rig === null;

  const [name, parameters, renderPage] =
    rig === null
      ? ["fleet", { search: getElement("search").value, units }, (data) => renderFleet(data, zone)]
      : ["rig", { rig, units }, openRigPage({ rig, units, zone, signal })];
  function render(data) {
    lastContact = new Date();
    showBanner("");
    renderPage(data);
  }
  poll(name, parameters, { signal, render, onError: showError });
}

const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (localZone !== "UTC") getElement("zone").add(new Option(localZone));
for (const id of ["units", "zone"]) {
  const select = getElement(id);
  select.value = localStorage.getItem(id);
  select.selectedIndex = Math.max(select.selectedIndex, 0);
  select.addEventListener("change", () => {
    localStorage.setItem(id, select.value);
    openPage();
  });
}
getElement("search").addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(openPage, SEARCH_DELAY_MS);
});
addEventListener("hashchange", openPage);
openPage();
