// Times in a named zone, whatever the browser's own zone is. A time is in epoch seconds.
/* exported createClock, computeTimeTicks */

const DAY_S = 86400;
const TICK_STEPS_S = [
  ...[1, 5, 15, 30, 60, 120, 300, 600, 900, 1800],
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 2, 7, 14, 28, 91, 364, 3640].map((days) => days * DAY_S),
];

/** Return the conversions for the IANA zone `timeZone`. */
function createClock(timeZone) {
  const offsetFormat = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const getOffsetText = (time) => offsetFormat.format(time * 1000).match(/[+-]\d\d:\d\d/)?.[0] ?? "+00:00";
  const getOffset = (time) => -Date.parse(`1970-01-01T00:00${getOffsetText(time)}`) / 1000;
  const formatTime = (time) => new Date((time + getOffset(time)) * 1000).toISOString().slice(0, 19).replace("T", " ");
  const formatZone = (time) => (timeZone === "UTC" ? timeZone : `${timeZone} (UTC${getOffsetText(time)})`);
  return { getOffset, formatTime, formatZone };
}

/** Return at most `maxCount` ticks at round local times. The first of each day has a `date`. */
function computeTimeTicks(clock, [start, end], maxCount) {
  const step = TICK_STEPS_S.find((seconds) => (end - start) / seconds <= maxCount) ?? end - start;
  const offsets = new Set([clock.getOffset(start), clock.getOffset((start + end) / 2), clock.getOffset(end)]);
  const times = [...offsets].flatMap((offset) => {
    const candidates = [];
    for (let time = Math.ceil((start + offset) / step) * step - offset; time <= end; time += step)
      candidates.push(time);
    return candidates.filter((time) => clock.getOffset(time) === offset);
  });
  let previousDate = "";
  return times
    .sort((first, second) => first - second)
    .map((value) => {
      const [date, timeOfDay] = clock.formatTime(value).split(" ");
      const isNewDate = date !== previousDate;
      previousDate = date;
      if (step >= DAY_S) return { value, label: date };
      return { value, label: timeOfDay.slice(0, step < 60 ? 8 : 5), date: isNewDate ? date : "" };
    });
}
