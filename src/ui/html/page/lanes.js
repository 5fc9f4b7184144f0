/* Sorts the tracks, threads and marks into the timeline's groups of lanes. */
import { TOPIC, data, deviceTitle, diskName, entry, onHost, upTo } from "./data.js";
import { formatCount } from "./format.js";
import { heatLane, slowLane } from "./heatmap.js";
import { incidentLane } from "./incidents.js";
import { markLane } from "./marks.js";
import { seriesLane } from "./series.js";
import { spreadLane } from "./spread.js";
import { placeTrack } from "./track_names.js";

/** @typedef {import("./series.js").Lane} Lane */
/**
 * @typedef {object} LaneGroup
 * @property {string} title
 * @property {Lane[]} lanes
 * @property {boolean} open
 * @property {string[]} remarks
 * @property {boolean} [followsSelection]
 */

/** A group with more lanes than this begins folded, unless the result is about it. */
const MOST_OPEN_LANES = 12, MOST_OPEN_DISKS = 2;

/** The groups that come before the disks, for each topic. */
const LEADING_GROUPS = {
  dpdk: ["DPDK", "Imported", "PCIe", "DRAM"],
  cpu: ["Imported", "Threads", "CPU", "Counters"],
  requests: data.analysis === "io" ? ["Imported", "PCIe", "DRAM"] : ["Imported"],
}[TOPIC];

/** @returns {Map<string, Lane[]>} */
function trackLanes() {
  /** @type {Map<string, Map<string, ReturnType<typeof placeTrack>[]>>} */
  const groups = new Map();

  for (const place of data.tracks.map(placeTrack).sort((a, b) => a.rank - b.rank)) {
    const lanes = entry(groups, place.group, () => new Map());

    entry(lanes, `${place.track.unit} ${place.lane}`, () => []).push(place);
  }
  return new Map([...groups].map(([title, lanes]) => [title, [...lanes.values()].map((places) => {
    const [{ lane, track: { unit, name: quantity } }] = places;
    const series = places.map(({ name, color, track }) => ({ name, color, values: track.values }));

    return quantity.startsWith("latency_") ? spreadLane(lane, series)
      : seriesLane(lane, unit, data.interval_ns, series);
  })]));
}

/** @returns {Lane[]} */
function threadLanes() {
  const states = data.thread_states, step = data.thread_interval_ns;
  const intervals = Math.ceil((data.to_ns - data.from_ns) / step);
  const parts = [
    { name: "running", color: "running", spent: states.running_ns },
    { name: "ready", color: "ready", spent: states.runnable_ns },
    { name: "I/O wait", color: "waiting", spent: states.iowait_ns },
    { name: "asleep", color: "idle", spent: states.sleep_ns },
  ];
  const threads = upTo(data.threads.length).map(() => parts.map(({ name, color }) =>
    ({ name, color, values: /** @type {(number | null)[]} */ (Array(intervals).fill(null)) })));

  for (let row = 0; row < states.length; row++) {
    const time = states.time_ns[row], length = Math.min(step, data.to_ns - time);

    if (length <= 0) continue;
    threads[states.thread[row]].forEach(({ values }, i) => {
      values[Math.floor((time - data.from_ns) / step)] = 100 * parts[i].spent[row] / length;
    });
  }
  return threads.map((series, row) => {
    const { thread, tid, host } = data.threads;
    const label = onHost(`${thread[row] ?? "unknown"} ${tid[row] ?? ""}`, host?.[row]);

    return { ...seriesLane(label, "%", step, series, 20), legend: [] };
  });
}

/** Disks come first, by how many requests they had. @param {string} title */
function requestsOfGroup(title) {
  const { disk, count } = data.kinds;

  return upTo(data.kinds.length).reduce((total, kind) =>
    total + (title === deviceTitle(diskName(disk[kind])) ? count[kind] : 0), 0);
}

/** Those that count the selected requests. @returns {LaneGroup[]} */
function requestGroup() {
  if (!data.kinds.latency.some((bucket) => bucket >= 0)) return [];
  return [{
    title: TOPIC === "requests" ? "" : "Block requests",
    lanes: [heatLane(), slowLane()],
    open: true,
    remarks: [],
    followsSelection: true,
  }];
}

/** @returns {LaneGroup[]} */
export function laneGroups() {
  const lanes = trackLanes(), left = data.thread_count - data.threads.length;

  if (data.threads.length) entry(lanes, "Threads", () => []).push(...threadLanes());
  const groups = [...lanes].map(([title, own]) => ({
    title,
    lanes: own,
    requests: requestsOfGroup(title),
    open: title === "DPDK" || own.length <= MOST_OPEN_LANES && title !== "Each CPU",
    remarks: title === "Threads" && left ? [`${formatCount(left)} idler ones are left out.`] : [],
  })).sort((a, b) => b.requests - a.requests);
  const leading = LEADING_GROUPS.flatMap((title) => groups.filter((one) => one.title === title));
  const events = {
    title: "",
    lanes: [...data.incidents.length ? [incidentLane()] : [],
      ...data.marks.length ? [markLane()] : []],
    open: true,
    remarks: data.marks.remarks,
  };

  groups.slice(MOST_OPEN_DISKS)
    .forEach((group) => group.open &&= !/^(Disk|Mount) /.test(group.title));
  return [
    events,
    ...TOPIC === "requests" ? [...requestGroup(), ...leading] : [...leading, ...requestGroup()],
    ...groups.filter((group) => !leading.includes(group)),
  ];
}
