// Scales each sheet of a morning report down until it fits on one printed page, however eventful the day was.

const PAGE_HEIGHT_PX = 960; // Letter is the shorter paper
const sheets = document.querySelectorAll(".sheet");

addEventListener("beforeprint", () => {
  for (const sheet of sheets) {
    sheet.classList.add("printing");
    sheet.querySelectorAll(".cards").forEach((table) => table.classList.remove("cards"));
    const content = sheet.firstElementChild;
    for (let zoom = 1; sheet.offsetHeight > PAGE_HEIGHT_PX && zoom > 0.1;) content.style.zoom = zoom *= 0.96;
  }
});
addEventListener("afterprint", () => {
  for (const sheet of sheets) {
    sheet.classList.remove("printing");
    sheet.firstElementChild.style.zoom = "";
  }
});
