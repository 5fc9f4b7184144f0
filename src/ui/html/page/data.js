/* Unpacks the page's data, and looks things up in it. */

/** @returns {Promise<import("./page_data.js").PageData>} */
function unpack() {
  const text = atob(document.getElementById("data")?.textContent ?? "");
  const bytes = new Uint8Array(text.length);

  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const unpacked = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Response(unpacked).json();
}

export const data = await unpack();

export const OPS = ["read", "write", "discard", "flush", "metadata", "other"];
export const USED_OPS = OPS.filter((op) => data.kinds.op.includes(op));

/** The disks that had requests. */
export const USED_DISKS = [...new Set(data.kinds.disk)].sort((a, b) => a - b);

/** What the result is about, and so what the page leads with. */
export const TOPIC = data.tracks.some(({ name }) => name.startsWith("dpdk_")) ? "dpdk"
  : data.analysis === "hotspots" ? "cpu" : "requests";

/** @param {number} count @returns {number[]} 0, 1, 2... */
export function upTo(count) {
  const numbers = [];

  for (let i = 0; i < count; i++) numbers.push(i);
  return numbers;
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * The map's value for a key, which is made if it is new.
 * @template K, V
 * @param {Map<K, V>} map @param {K} key @param {() => V} make
 */
export function entry(map, key, make) {
  let value = map.get(key);

  if (value === undefined) map.set(key, value = make());
  return value;
}

/** @param {string} name @param {string | null | undefined} host */
export function onHost(name, host) {
  return host ? `${name} on ${host}` : name;
}

/** @param {number} disk */
export function diskName(disk) {
  return onHost(data.disks.name[disk], data.disks.host[disk]);
}

/** "Disk vda" or "Mount /data". @param {string} name as diskName gives it */
export function deviceTitle(name) {
  const disk = upTo(data.disks.length).find((row) => diskName(row) === name);

  return `${disk !== undefined && data.disks.remote[disk] ? "Mount" : "Disk"} ${name}`;
}

/** A request's rows in `parts`. @param {number} request */
export function partsOf(request) {
  const first = data.requests.first_part[request];
  const end = data.requests.first_part[request + 1] ?? data.parts.length;

  return end === first + 1 ? [first] : upTo(end - first).map((i) => first + i);
}

/** @param {number} request */
export function diskOf(request) {
  return data.kinds.disk[data.requests.kind[request]];
}

/** @param {number} request */
export function opOf(request) {
  return data.kinds.op[data.requests.kind[request]];
}

/** Null where its times are not known. @param {number} request */
export function latencyOf(request) {
  return data.requests.latency_ns[request];
}

/** How many requests a kept one stands for. @param {number} request */
export function weightOf(request) {
  const kind = data.requests.kind[request];

  if (data.requests.why[request] !== null) return 1;
  return (data.kinds.count[kind] - data.kinds.slowest[kind]) / data.kinds.sampled[kind];
}

/** A request that was already in flight belongs to the first moment. @param {number} time */
export function withinRun(time) {
  return Math.min(Math.max(time, data.from_ns), data.to_ns - 1);
}

/** For each request, the sum of its parts. @param {number[]} values a column of `parts` */
function sumParts(values) {
  return upTo(data.requests.length)
    .map((request) => sum(partsOf(request).map((part) => values[part])));
}

/** Exact sums of all requests, by time and kind. If they are few, each is a row of its own. */
export const cellCounts = data.cells ?? {
  length: data.requests.length,
  time_ns: data.requests.time_ns.map(withinRun),
  kind: data.requests.kind,
  count: data.requests.kind.map(() => 1),
  bytes: sumParts(data.parts.bytes),
  latency_ns: sumParts(data.parts.latency_ns),
};
