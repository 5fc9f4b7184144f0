/* The requests, and the rows of profiles, that the user's choices select. */
import { cellCounts, data, upTo, withinRun } from "./data.js";
import { formatSpan } from "./format.js";
import { holds, state } from "./state.js";

/**
 * Layers of one stack of devices are never added.
 * @param {{disk: number[], op: string[], counted: number[]}} table @param {number} row
 */
export function isChosen({ disk, op, counted }, row) {
  return (state.disk === null ? Boolean(counted[row]) : disk[row] === state.disk) &&
    (state.op === null || op[row] === state.op);
}

/**
 * Whether each kind is selected. A chart leaves out its own choice, to show what else there is.
 * @param {"latency" | "size"} [ignored]
 */
export function selectedKinds(ignored) {
  const { latency, size, failed } = data.kinds;

  return upTo(data.kinds.length).map((kind) => isChosen(data.kinds, kind) &&
    (!state.failed || failed[kind] > 0) &&
    (ignored === "latency" || holds(state.latency, latency[kind])) &&
    (ignored === "size" || holds(state.size, size[kind])));
}

/** Exact sums of the selected requests, and a count of each kind. @param {boolean[]} kinds */
export function tally(kinds) {
  const sums = { count: 0, bytes: 0, latency_ns: 0, byKind: kinds.map(() => 0) };

  for (let row = 0; row < cellCounts.length; row++) {
    if (!kinds[cellCounts.kind[row]] || !holds(state.time, cellCounts.time_ns[row])) continue;
    sums.byKind[cellCounts.kind[row]] += cellCounts.count[row];
    sums.count += cellCounts.count[row];
    sums.bytes += cellCounts.bytes[row];
    sums.latency_ns += cellCounts.latency_ns[row];
  }
  return sums;
}

/** Those of the selected requests that the page holds. */
export function selectedRequests() {
  const kinds = selectedKinds(), { kind, time_ns } = data.requests;

  return upTo(data.requests.length)
    .filter((request) => kinds[kind[request]] && holds(state.time, withinRun(time_ns[request])));
}

/**
 * The rows of a profile that cover the selected time, and a sentence on what they follow.
 * @param {{length: number, window: number[]}} profile
 */
export function selectedWindows(profile) {
  const { from_ns, to_ns, window_ns } = data;
  const windows = state.time ? {
    from: Math.floor((state.time.from - from_ns) / window_ns),
    to: Math.ceil((state.time.to - from_ns) / window_ns),
  } : { from: -1, to: 0 };
  const covered = {
    from: from_ns + windows.from * window_ns,
    to: Math.min(from_ns + windows.to * window_ns, to_ns),
  };
  const narrowed = state.latency || state.size || state.disk !== null || state.op ||
    state.failed || state.search || Object.keys(state.within).length;

  return {
    rows: upTo(profile.length).filter((row) => holds(windows, profile.window[row])),
    caveat: [
      state.time ? `Covers ${formatSpan(covered)}.` : "",
      narrowed ? "Only a choice of time applies here." : "",
    ].join(" ").trim(),
  };
}

/** The first bucket that leaves at most 1% above it, and lies two above the median's. */
export function firstThreshold() {
  const counts = data.latency.low.map(() => 0);

  tally(selectedKinds()).byKind.forEach((count, kind) => {
    if (data.kinds.latency[kind] >= 0) counts[data.kinds.latency[kind]] += count;
  });
  let seen = 0;
  const running = counts.map((count) => seen += count);
  /** @param {number} share */
  const reaching = (share) => running.findIndex((count) => count >= share * seen);

  return Math.min(Math.max(reaching(0.99) + 1, reaching(0.5) + 2), counts.length - 1);
}
