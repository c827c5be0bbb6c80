// Formats the daemon's values in the units and the time zone that the user chose.
/* global createClock, formatNumber */

export const toSeconds = (timestamp) => Date.parse(timestamp) / 1000;

export function formatLabel(name) {
  const words = name.replace("pack_off", "pack-off").replaceAll("_", " ");
  return words[0].toUpperCase() + words.slice(1);
}

export function formatDuration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.round(minutes / 1440)} days`;
}

export const formatCount = (count, noun) => `${formatNumber(count, 0)} ${noun}${count === 1 ? "" : "s"}`;

/** Return the formatting functions for the daemon's `display` styles and the IANA `zone`. */
export function createFormatter(display, zone) {
  const clock = createClock(zone);
  const findStyle = (styles, key) => styles.find((style) => style.key === key);
  const getChannel = (key) => findStyle(display.channels, key);
  return {
    getChannel,
    getActivity: (key) => findStyle(display.activities, key),
    getOperation: (key) => findStyle(display.operations, key),
    formatDate: (timestamp) => clock.formatTime(toSeconds(timestamp)).slice(0, 10),
    formatTime: (timestamp) => clock.formatTime(toSeconds(timestamp)).slice(0, 19),
    formatShortTime: (timestamp) => clock.formatTime(toSeconds(timestamp)).slice(11, 16),
    formatValue(key, value, decimals = getChannel(key).decimals) {
      return value === null ? "–" : formatNumber(value / getChannel(key).factor, decimals);
    },
  };
}
