// Draws each Plotly figure when it first comes near the viewport, so that a long page opens at once.
/* global Plotly, PRINT_WIDTH_PX */

const AXIS = {
  gridcolor: "#edf0f3",
  zeroline: false,
  automargin: true,
  ticklabelstandoff: 4,
  exponentformat: "none",
  title: { standoff: 8, font: { size: 12, color: "#5b6876" } },
};
const TEMPLATE = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2733" },
    margin: { l: 60, r: 16, t: 36, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { namelength: -1 },
    xaxis: AXIS,
    yaxis: AXIS,
  },
};
// Buttons are chosen by name, because plotly's own choice has one that uploads the figure.
const BUTTONS = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  doubleClickDelay: 600,
  modeBarButtons: BUTTONS,
};

function drawFigure(element) {
  viewportObserver.unobserve(element);
  const source = element.querySelector(":scope > script");
  if (!source) return;
  source.remove();
  const { data, layout } = JSON.parse(source.textContent);
  Plotly.newPlot(element, data, { ...layout, template: TEMPLATE }, CONFIG);
}

const figures = document.querySelectorAll(".figure");
const viewportObserver = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawFigure(entry.target)),
  { rootMargin: "2000px" },
);
figures.forEach((element) => viewportObserver.observe(element));
addEventListener("beforeprint", () =>
  figures.forEach((element) => {
    drawFigure(element);
    Plotly.relayout(element, { width: PRINT_WIDTH_PX });
  }),
);
addEventListener("afterprint", () =>
  figures.forEach((element) => Plotly.relayout(element, { width: null, autosize: true })),
);
