/* Quantities as people read them, in the units of the text reports. */

/** @param {number} count */
export function formatCount(count) {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** Three significant digits, or all of the whole part. @param {number} value */
export function formatReal(value) {
  return Math.abs(value) >= 99.95 ? formatCount(value) : String(Number(value.toPrecision(3)));
}

/** @param {number} value @param {number} step @param {string[]} units */
function formatScaled(value, step, units) {
  let unit = 0;

  for (; Math.abs(value) >= step - 0.5 && unit + 1 < units.length; unit++) value /= step;
  return `${formatReal(value)} ${units[unit]}`;
}

/** @param {number} ns */
export function formatDuration(ns) {
  return ns ? formatScaled(ns, 1000, ["ns", "us", "ms", "s"]) : "0";
}

/** @param {number} bytes */
export function formatSize(bytes) {
  return formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

/** The decimals of a second that tell apart moments this far apart. @param {number} step in ns */
export function digitsFor(step) {
  return Math.min(Math.max(9 - Math.floor(Math.log10(step) + 1e-9), 0), 9);
}

/** @param {number} ns */
export function formatMoment(ns, step = 1000) {
  return `${(ns / 1e9).toFixed(digitsFor(step))} s`;
}

/** @param {{from: number, to: number}} span */
export function formatSpan({ from, to }) {
  const step = Math.max((to - from) / 10, 1);

  return `${formatMoment(from, step).slice(0, -2)} to ${formatMoment(to, step)}`;
}

/** The longest power of ten, up to a second, that divides them all. @param {number[]} times */
export function exactStep(...times) {
  let step = 1e9;

  while (step > 1 && times.some((time) => time % step)) step /= 10;
  return step;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  return `${formatReal(whole ? 100 * part / whole : 0)}%`;
}

/** A track's value. @param {number} value @param {string} unit */
export function formatValue(value, unit) {
  if (unit === "B/s") return `${formatSize(value)}/s`;
  if (unit === "ns") return formatDuration(value);
  if (unit === "1/s") return `${formatReal(value)}/s`;
  return formatReal(value) + (unit === "%" || !unit ? unit : ` ${unit}`);
}

/** "1 request", "2 requests". @param {number} count @param {string} noun */
export function formatCounted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** "Submitter tid" for submitter_tid; a value has its own unit. @param {string} name */
export function formatName(name) {
  return name.replace(/_(ns|pct)$/, "").replace(/[_-]/g, " ")
    .replace(/\b(iops|cpu|ipc|numa)\b|^./g, (letters) => letters.toUpperCase());
}

/** The greatest power of ten that is not above the value, and at least 1. @param {number} value */
export function powerOfTen(value) {
  return 10 ** Math.max(Math.floor(Math.log10(value)), 0);
}

/**
 * The least of 1, 2 and 5 times a power of ten that is not below the value.
 * @param {number} value
 */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));

  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}
