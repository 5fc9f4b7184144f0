/* What a flame graph can weigh: I/O bytes, I/O time, I/O wait and CPU samples. */
import { engineFrames } from "./code.js";
import { data, entry } from "./data.js";
import { formatCount, formatDuration, formatSize } from "./format.js";
import { foundShares, isNarrowed } from "./found.js";
import { NOT_FITTED } from "./groupings.js";
import { selectedWindows } from "./selection.js";

/**
 * @typedef {object} Path
 * @property {string[]} roots names that come before the frames
 * @property {number[]} frames innermost first
 * @property {number} weight
 */
/** @typedef {{paths: Path[], format: (weight: number) => string, remarks: string[]}} Profile */

/** @type {Map<number, number[]>} */
const drawnStacks = new Map();

/** Of an interpreter's own frames, only one in which the stack ends. @param {number} stack */
function drawnFrames(stack) {
  return entry(drawnStacks, stack, () => {
    const folded = engineFrames(data.stacks[stack]);

    return data.stacks[stack].frames.filter((_, at) => !at || !folded[at]);
  });
}

/**
 * @param {string[]} roots @param {number | null} stack @param {number} weight
 * @returns {Path}
 */
function pathOf(roots, stack, weight, without = "no stack") {
  return stack === null ? { roots: [...roots, `(${without})`], frames: [], weight }
    : { roots, frames: drawnFrames(stack), weight };
}

/** @param {"bytes" | "latency_ns"} weight @param {Profile["format"]} format @returns {Profile} */
function requestProfile(weight, format) {
  const { shares, caveat } = foundShares(true), { role, stack, cause } = data.origins;
  /** @type {Map<number | null, Path>} */
  const paths = new Map();

  for (const { origin, [weight]: amount } of shares) {
    entry(paths, origin, () => origin === null ? { roots: [NOT_FITTED], frames: [], weight: 0 }
      : pathOf([role[origin] ?? "unknown"], stack[origin], 0, `${cause[origin]}, no stack`))
      .weight += amount;
  }
  return {
    paths: [...paths.values()],
    format,
    remarks: [isNarrowed() ? "Only what the grid has found." : "", caveat],
  };
}

/**
 * @param {typeof data.waits | typeof data.samples} table @param {Profile["format"]} format
 * @param {(row: number) => string[] | null} rootsOf null leaves the row out
 * @returns {Profile}
 */
function windowedProfile(table, format, rootsOf) {
  const { rows, caveat } = selectedWindows(table);
  const paths = rows.flatMap((row) => {
    const roots = rootsOf(row), weight = table.weight[row];

    if (!roots) return [];
    return table.joined[row] ? { roots: [NOT_FITTED], frames: [], weight }
      : pathOf(roots, table.stack[row], weight);
  });

  return { paths, format, remarks: [caveat, ...table.remarks] };
}

/** Samples of different events are never added. @returns {Map<string, () => Profile>} */
export function flameMetrics() {
  const events = data.samples.length ? [...new Set(data.samples.event)] : [null];
  /** @type {[string, () => Profile][]} */
  const ofRequests = [
    ["I/O bytes", () => requestProfile("bytes", formatSize)],
    ["I/O time", () => requestProfile("latency_ns", formatDuration)],
  ];

  return new Map([
    ...data.requests.length ? ofRequests : [],
    ["I/O wait", () => windowedProfile(data.waits, formatDuration,
      (row) => [data.waits.role[row] ?? "unknown"])],
    ...events.map((event) => /** @type {[string, () => Profile]} */ ([
      events.length > 1 ? `CPU: ${event}` : "CPU",
      () => windowedProfile(data.samples, (count) => `${formatCount(count)} samples`,
        (row) => data.samples.event[row] === event ? [data.samples.role[row] ?? "unknown"] : null),
    ])),
  ]);
}
