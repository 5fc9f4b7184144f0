/* The grid's rows: single requests, or their sums by process, file, function or device. */
import { data, diskName, entry, latencyOf, originOf, partsOf, siteName } from "./data.js";
import { formatCount, formatDuration, formatMoment, formatSize } from "./format.js";
import { selectedRequests, selectedShares } from "./selection.js";

/**
 * @template Row
 * @typedef {object} GridColumn
 * @property {string} title
 * @property {string} look its class
 * @property {(row: Row) => number | string | null} value what it sorts by
 * @property {(row: Row) => string} [text] if that is not the value itself
 */

/** @typedef {{name: string, count: number, bytes: number, latency_ns: number}} Group */

/** @param {number} origin */
function processName(origin) {
  const process = data.origins.process[origin], pid = data.origins.pid[origin];

  return process === null ? "unknown" : `${process} ${pid ?? ""}`.trim();
}

/** @param {number} request */
const diskOf = (request) => data.kinds.disk[data.requests.kind[request]];
/** @param {number} request */
const opOf = (request) => data.kinds.op[data.requests.kind[request]];

/** @type {GridColumn<number>[]} */
export const REQUEST_COLUMNS = [
  {
    title: "Latency",
    look: "number latency",
    // As the `slow` view ranks them.
    value: (request) => {
      const latency = latencyOf(request);

      return latency === null ? null : latency + data.requests.throttle_ns[request];
    },
    text: (request) => {
      const latency = latencyOf(request), throttle = data.requests.throttle_ns[request];

      if (latency === null) return "unknown";
      return (throttle ? `${formatDuration(throttle)} + ` : "") + formatDuration(latency);
    },
  },
  {
    title: "Time",
    look: "number",
    value: (request) => data.requests.time_ns[request],
    text: (request) => formatMoment(data.requests.time_ns[request]),
  },
  { title: "Device", look: "", value: (request) => diskName(diskOf(request)) },
  {
    title: "Op",
    look: "",
    value: (request) => opOf(request) +
      (data.requests.status[request] === "ok" ? "" : ` ${data.requests.status[request]}`),
  },
  {
    title: "Size",
    look: "number",
    value: (request) => data.requests.bytes[request],
    text: (request) => formatSize(data.requests.bytes[request]),
  },
  { title: "Process", look: "", value: (request) => data.origins.process[originOf(request)] },
  { title: "Cause", look: "", value: (request) => data.origins.cause[originOf(request)] },
  { title: "File", look: "wide path", value: (request) => data.origins.file[originOf(request)] },
  { title: "Code", look: "wide", value: (request) => siteName(originOf(request)) },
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
      value: (group) => group.count,
      text: (group) => mark + formatCount(group.count),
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

export const NOT_FITTED = "(the least costly, joined)";

/** @type {Record<string, (origin: number, disk: number) => string>} */
export const GROUPINGS = {
  Process: processName,
  File: (origin) => data.origins.file[origin] ?? "unknown",
  Function: siteName,
  Device: (_, disk) => diskName(disk),
};

/**
 * Whether an origin's I/O has every word of a search, in any of its names or frames.
 * @param {string} search
 * @returns {(origin: number | null, others: string) => boolean}
 */
function searchFor(search) {
  const words = search.toLowerCase().split(" ").filter(Boolean);
  /** @type {Map<number | null, string[]>} */
  const missing = new Map([[null, words]]);
  /** @param {number} origin */
  const missingFrom = (origin) => {
    const { thread, cause, file, stack } = data.origins, number = stack[origin];
    const frames = number === null ? [] : data.stacks[number].frames;
    const text = [processName(origin), thread[origin], cause[origin], file[origin],
      siteName(origin), ...frames.map((frame) => data.frames.name[frame])].join(" ").toLowerCase();

    return words.filter((word) => !text.includes(word));
  };

  if (!words.length) return () => true;
  return (origin, others) => entry(missing, origin, () => missingFrom(origin ?? 0))
    .every((word) => others.toLowerCase().includes(word));
}

/** @param {string} search @param {{grouping: string, name: string} | null} within */
export function findRequests(search, within) {
  const matches = searchFor(search), requests = selectedRequests();

  if (!search && !within) return requests;
  return requests.filter((request) => partsOf(request).some((part) => {
    const origin = data.parts.origin[part], disk = diskOf(request);

    return (!within || GROUPINGS[within.grouping](origin, disk) === within.name) &&
      matches(origin, `${diskName(disk)} ${opOf(request)} ${data.requests.status[request]}`);
  }));
}

/** @param {string} search @param {string} grouping */
export function findGroups(search, grouping) {
  const { shares, caveat } = selectedShares(), matches = searchFor(search);
  /** @type {Map<string, Group>} */
  const groups = new Map();

  for (const { origin, disk, op, count, bytes, latency_ns } of shares) {
    if (!matches(origin, `${diskName(disk)} ${op}`)) continue;
    const name = origin === null && grouping !== "Device" ? NOT_FITTED
      : GROUPINGS[grouping](origin ?? 0, disk);
    const group = entry(groups, name, () => ({ name, count: 0, bytes: 0, latency_ns: 0 }));

    group.count += count;
    group.bytes += bytes;
    group.latency_ns += latency_ns;
  }
  return { groups: [...groups.values()], caveat };
}
