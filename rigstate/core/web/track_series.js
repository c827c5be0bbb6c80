// Reduces samples and intervals to what a view can show: at most two points a pixel, so a month draws like a day.
// A view has the `start` and `end` of its time range, and its `pixelCount`.
/* exported computeMaxDropout, computeSegments, computeValueRange, computeBandRuns, findValue, findCode */

const MIN_DROPOUT_S = 30;

/** Return the index of the first of `sorted` that is greater than `value`. */
function findIndexAfter(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Return how long `values` may be missing without a break, which is longer for a channel that is sampled rarely. */
function computeMaxDropout(times, values) {
  const steps = [];
  for (let index = 0, previous = -1; index < times.length && steps.length < 1000; index++) {
    if (!Number.isFinite(values[index])) continue;
    if (previous >= 0) steps.push(times[index] - times[previous]);
    previous = index;
  }
  return Math.max(MIN_DROPOUT_S, 3 * (Float64Array.from(steps).sort()[steps.length >> 1] ?? 0));
}

function isConnected({ times, maxStep }, channel, first, second) {
  return times[second] - times[first] <= (second === first + 1 ? maxStep : Math.min(maxStep, channel.maxDropout));
}

/** Return the unbroken segments of `channel` in `view`, each as the indices of every pixel's extreme samples. */
function computeSegments(data, channel, view) {
  const [{ times }, { values }] = [data, channel];
  const pixelsPerSecond = view.pixelCount / (view.end - view.start);
  const stop = Math.min(findIndexAfter(times, view.end) + 1, times.length);
  const segments = [];
  let [previous, currentPixel, low, high] = [-1, NaN, -1, -1];
  const flushPixel = () => low >= 0 && segments.at(-1).push(Math.min(low, high), Math.max(low, high));
  for (let index = Math.max(findIndexAfter(times, view.start) - 1, 0); index < stop; index++) {
    if (!Number.isFinite(values[index])) continue;
    const pixel = Math.floor((times[index] - view.start) * pixelsPerSecond);
    if (pixel !== currentPixel) {
      flushPixel();
      if (previous < 0 || !isConnected(data, channel, previous, index)) segments.push([]);
      [currentPixel, low, high] = [pixel, index, index];
    }
    if (values[index] < values[low]) low = index;
    if (values[index] > values[high]) high = index;
    previous = index;
  }
  flushPixel();
  return segments;
}

/** Return an axis range that holds all of `values`, unless a few spikes would flatten the rest. */
function computeValueRange(values) {
  const sorted = Float64Array.from(values.length ? values : [0]).sort();
  const [low, high] = [0.02, 0.98].map((fraction) => sorted[Math.round(fraction * (sorted.length - 1))]);
  const reach = Math.max(high - low, Math.abs(high)) || 1;
  const [min, max] = [Math.max(sorted[0], low - reach / 2), Math.min(sorted.at(-1), high + reach)];
  const padding = 0.06 * (max - min) || 1;
  return [min - padding, max + padding];
}

/** Return the runs of pixels in `view` in which one code of `band` takes the most time. */
function computeBandRuns(band, view) {
  const pixelSeconds = (view.end - view.start) / view.pixelCount;
  const runs = [];
  for (let pixel = 0; pixel < view.pixelCount; pixel++) {
    const [left, right] = [pixel, pixel + 1].map((edge) => view.start + edge * pixelSeconds);
    const seconds = band.labels.map(() => 0);
    for (let index = findIndexAfter(band.end, left); band.start[index] < right; index++)
      seconds[band.code[index]] += Math.min(band.end[index], right) - Math.max(band.start[index], left);
    const code = seconds.indexOf(Math.max(...seconds));
    if (!seconds[code]) continue;
    if (runs.at(-1)?.code === code && runs.at(-1).stop === pixel) runs.at(-1).stop++;
    else runs.push({ code, first: pixel, stop: pixel + 1 });
  }
  return runs;
}

/** Return the last value of `channel` at `time`, or NaN where its line has a break. */
function findValue(data, channel, time) {
  const [{ times, maxStep }, { values }] = [data, channel];
  let after = findIndexAfter(times, time);
  let before = after - 1;
  if (times[before] === time && Number.isFinite(values[before])) return values[before];
  while (time - times[before] <= maxStep && !Number.isFinite(values[before])) before--;
  while (times[after] - time <= maxStep && !Number.isFinite(values[after])) after++;
  return Number.isFinite(values[after]) && isConnected(data, channel, before, after) ? (values[before] ?? NaN) : NaN;
}

/** Return the code of `band` at `time`, or -1 in a gap. */
function findCode(band, time) {
  const index = findIndexAfter(band.end, time);
  return band.start[index] <= time ? band.code[index] : -1;
}
