// Creates the charts that a report embeds, and shows in a rig's tracks whatever the user selects elsewhere.
/* global createTracks, createPlot */

const MIN_CONTEXT_S = 300; // shown on each side of a selected period
const tracksByElement = new Map();

// The inverse of `_pack` in track_chart.py.
async function unpack(text, ArrayType) {
  const deflated = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const itemSize = ArrayType.BYTES_PER_ELEMENT;
  const count = planes.length / itemSize;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < itemSize; plane++)
    for (let item = 0; item < count; item++) bytes[item * itemSize + plane] = planes[plane * count + item];
  return new ArrayType(bytes.buffer);
}

async function unpackTracks({ times, channels, ...options }) {
  const unpackChannel = async (channel) => {
    const scale = 10 ** channel.decimals;
    return { ...channel, values: (await unpack(channel.values, Float32Array)).map((value) => value / scale) };
  };
  return {
    ...options,
    times: await unpack(times, Float64Array),
    channels: await Promise.all(channels.map(unpackChannel)),
  };
}

function takeJson(element) {
  return JSON.parse(element.removeChild(element.firstElementChild).textContent);
}

function showInTracks(source, [start, end]) {
  const element = source.closest(".rig").querySelector(".tracks");
  const context = Math.max((end - start) / 4, MIN_CONTEXT_S);
  tracksByElement.get(element).setRange([start - context, end + context]);
  element.scrollIntoView();
}

async function createCharts() {
  for (const element of document.querySelectorAll("[data-chart=plot]"))
    createPlot(element, takeJson(element), (range) => showInTracks(element, range));
  const loads = [...document.querySelectorAll("[data-chart=tracks]")].map(async (element) => {
    const packed = takeJson(element);
    tracksByElement.set(element, createTracks(element));
    tracksByElement.get(element).setData(await unpackTracks(packed));
  });
  await Promise.all(loads);
  document.body.classList.add("ready");
}

/** Hold back the page's load event until `task` settles. A headless browser prints at that event. */
function delayLoadEvent(task) {
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { hidden: true }));
  frame.contentDocument.open();
  task.finally(() => frame.contentDocument.close());
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[data-range]");
  if (!link) return;
  event.preventDefault();
  showInTracks(link, link.dataset.range.split(" ").map(Number));
});
delayLoadEvent(createCharts());
