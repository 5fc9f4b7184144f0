/* Of the selected requests, the parts that match the search and lie within the opened groups. */
import { siteName } from "./code.js";
import { data, diskName, diskOf, entry, opOf, partsOf, upTo, weightOf } from "./data.js";
import { formatCount } from "./format.js";
import { groupName, processName } from "./groupings.js";
import { isChosen, selectedKinds, selectedRequests, tally } from "./selection.js";
import { state } from "./state.js";

const STATUSES = [...new Set(data.requests.status)].join(" ").toLowerCase();

const UNSAMPLED = "Monitor sampled stacks, so sums by stack are too low within a selection.";

function searchWords() {
  return state.search.toLowerCase().split(" ").filter(Boolean);
}

export function isNarrowed() {
  return searchWords().length + Object.keys(state.within).length > 0;
}

/** All of its names and frames. @param {number} origin */
function searchedText(origin) {
  const { thread, title, cause, file, stack } = data.origins, number = stack[origin];
  const frames = number === null ? [] : data.stacks[number].frames;
  const { name, long_name } = data.frames;

  return [processName(origin), thread[origin], title[origin], cause[origin], file[origin],
    siteName(origin), ...frames.map((frame) => long_name[frame] ?? name[frame])]
    .join(" ").toLowerCase();
}

/** @returns {(origin: number | null, disk: number, others: string) => boolean} */
function originTest() {
  const words = searchWords(), within = Object.entries(state.within);
  /** @type {Map<number | null, string[]>} */
  const missing = new Map([[null, words]]);
  /** @param {number} origin */
  const missingFrom = (origin) => {
    const text = words.length ? searchedText(origin) : "";

    return words.filter((word) => !text.includes(word));
  };

  return (origin, disk, others) =>
    within.every(([grouping, name]) => groupName(grouping, origin, disk) === name) &&
    entry(missing, origin, () => missingFrom(origin ?? 0))
      .every((word) => `${diskName(disk)} ${others}`.toLowerCase().includes(word));
}

/** @returns {(request: number) => number[]} */
export function partFinder() {
  const passes = originTest();

  return !isNarrowed() ? partsOf : (request) => partsOf(request).filter((part) => passes(
    data.parts.origin[part], diskOf(request), `${opOf(request)} ${data.requests.status[request]}`));
}

/** @typedef {{request: number, parts: number[]}} Found the largest part comes first */

/** @returns {Found[]} */
export function foundRequests(requests = selectedRequests()) {
  const find = partFinder();

  return requests.map((request) => ({ request, parts: find(request) }))
    .filter(({ parts }) => parts.length);
}

/**
 * @typedef {object} Share an origin's part of the selected requests
 * @property {number | null} origin null for those that did not fit
 * @property {number} disk
 * @property {number} count the requests of which it is the largest origin
 * @property {number} shared and those of which it is a smaller one
 * @property {number} bytes
 * @property {number} latency_ns
 */

/** @returns {Share[]} */
function wholeRunShares() {
  const { origin, disk, op, count, shared, bytes, latency_ns } = data.costs, passes = originTest();

  return upTo(data.costs.length)
    .filter((row) => isChosen(data.costs, row) && passes(origin[row], disk[row], op[row]))
    .map((row) => ({
      origin: origin[row], disk: disk[row], count: count[row], shared: shared[row],
      bytes: bytes[row], latency_ns: latency_ns[row],
    }));
}

/**
 * @param {boolean} byStack whether they are to be summed so; a search may match frames too
 * @returns {{shares: Share[], caveat: string}} The caveat is empty if they are exact.
 */
export function foundShares(byStack) {
  const sampled = byStack || isNarrowed() ? data.stack_caveat ?? "" : "";
  const byStatus = state.failed || searchWords().some((word) => STATUSES.includes(word));

  if (!state.time && !state.latency && !state.size && !byStatus) {
    return { shares: wholeRunShares(), caveat: sampled };
  }
  const requests = selectedRequests(), all = tally(selectedKinds()).count;
  const exact = requests.length === all, { origin, largest, bytes, latency_ns } = data.parts;
  const shares = foundRequests(requests).flatMap(({ request, parts }) => {
    const weight = exact ? 1 : weightOf(request);

    return parts.map((part) => ({
      origin: origin[part],
      disk: diskOf(request),
      count: largest[part] ? weight : 0,
      shared: largest[part] ? 0 : weight,
      bytes: weight * bytes[part],
      latency_ns: weight * latency_ns[part],
    }));
  });
  const caveat = `Estimated from ${formatCount(requests.length)} of ${formatCount(all)} requests.`;

  return { shares, caveat: `${exact ? "" : caveat} ${sampled && UNSAMPLED}`.trim() };
}
