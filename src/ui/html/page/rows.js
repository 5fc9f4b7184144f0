/* The grid's columns: for single requests, and for their sums by group. */
import { HAS_CLOCK, formatClock } from "./clock.js";
import { siteName } from "./code.js";
import { USED_DISKS, data, diskName, diskOf, entry, latencyOf, opOf, sum } from "./data.js";
import { formatCount, formatDuration, formatMoment, formatSize } from "./format.js";
import { foundShares } from "./found.js";
import { groupName } from "./groupings.js";

/**
 * @template Row
 * @typedef {object} GridColumn
 * @property {string} title
 * @property {string} look its classes; a narrow grid leaves out `minor` columns, then `lesser` ones
 * @property {(row: Row) => number | string | null} value what it sorts by
 * @property {(row: Row) => string} [text] if that is not the value itself
 * @property {string} [help]
 */

/** @typedef {import("./found.js").Found} FoundRow */
/**
 * @typedef {{name: string, count: number, shared: number, bytes: number, latency_ns: number}} Group
 */

/** @param {FoundRow} row */
const originOf = ({ parts }) => data.parts.origin[parts[0]];
/** @param {FoundRow} row */
const timeOf = ({ request }) => data.requests.time_ns[request];
/** @param {FoundRow} row */
const bytesOf = ({ parts }) => sum(parts.map((part) => data.parts.bytes[part]));

/** @type {GridColumn<FoundRow>[]} */
export const REQUEST_COLUMNS = [
  {
    title: "Latency",
    look: "number latency",
    // As the `slow` view ranks them.
    value: ({ request }) => {
      const latency = latencyOf(request);

      return latency === null ? null : latency + data.requests.throttle_ns[request];
    },
    text: ({ request }) => {
      const latency = latencyOf(request), throttle = data.requests.throttle_ns[request];

      if (latency === null) return "unknown";
      return (throttle ? `${formatDuration(throttle)} + ` : "") + formatDuration(latency);
    },
  },
  {
    title: "Time",
    look: "number moment",
    value: timeOf,
    text: (row) => formatMoment(timeOf(row)),
  },
  {
    title: "Clock",
    look: HAS_CLOCK ? "number moment minor" : "unknown",
    value: timeOf,
    text: (row) => formatClock(timeOf(row)),
  },
  {
    title: "Device",
    look: USED_DISKS.length > 1 ? "lesser" : "minor",
    value: ({ request }) => diskName(diskOf(request)),
  },
  {
    title: "Op",
    look: "op",
    value: ({ request }) => opOf(request) +
      (data.requests.status[request] === "ok" ? "" : ` ${data.requests.status[request]}`),
  },
  {
    title: "Size",
    look: "number",
    value: bytesOf,
    text: (row) => {
      const own = bytesOf(row), whole = data.requests.bytes[row.request];

      return (own === whole ? "" : `${formatSize(own)} of `) + formatSize(whole);
    },
  },
  { title: "Process", look: "lesser", value: (row) => data.origins.role[originOf(row)] },
  { title: "Cause", look: "minor", value: (row) => data.origins.cause[originOf(row)] },
  { title: "File", look: "file path", value: (row) => data.origins.file[originOf(row)] },
  { title: "Code", look: "code", value: (row) => siteName(originOf(row)) },
];

/** @param {string} title @param {string} mark before an estimate @returns {GridColumn<Group>[]} */
export function groupColumns(title, mark) {
  return [
    {
      title: "I/O time",
      look: "number",
      value: (group) => group.latency_ns,
      text: (group) => mark + formatDuration(group.latency_ns),
    },
    {
      title: "Requests",
      look: "number",
      help: "A request counts at its largest origin, and as shared at each of its others.",
      value: ({ count, shared }) => count + shared,
      text: ({ count, shared }) => mark + [
        ...count || !shared ? [formatCount(count)] : [],
        ...shared ? [`${formatCount(shared)} shared`] : [],
      ].join(" + "),
    },
    {
      title: "Bytes",
      look: "number",
      value: (group) => group.bytes,
      text: (group) => mark + formatSize(group.bytes),
    },
    { title, look: "rest", value: (group) => group.name },
  ];
}

/** @param {string} grouping */
export function findGroups(grouping) {
  const { shares, caveat } = foundShares(grouping === "Function");
  /** @type {Map<string, Group>} */
  const groups = new Map();

  for (const { origin, disk, count, shared, bytes, latency_ns } of shares) {
    const name = groupName(grouping, origin, disk);
    const group = entry(groups, name,
      () => ({ name, count: 0, shared: 0, bytes: 0, latency_ns: 0 }));

    group.count += count;
    group.shared += shared;
    group.bytes += bytes;
    group.latency_ns += latency_ns;
  }
  return { groups: [...groups.values()], caveat };
}
