/* Sorts the tracks, threads and marks into the timeline's groups of lanes. */
import { across, themeColor } from "./canvas.js";
import { data, diskName, entry, onHost, upTo } from "./data.js";
import { formatCount, formatMoment } from "./format.js";
import { heatLane, slowLane } from "./heatmap.js";
import { seriesLane } from "./series.js";

/** @typedef {import("./series.js").Lane} Lane */
/** @typedef {{title: string, lanes: Lane[], open: boolean, remarks: string[]}} LaneGroup */

/**
 * A track is named "quantity:whose". For each quantity: its group, in which * is whose it is; its
 * lane; and its own name and colour. Those that share a lane add up.
 * @type {Record<string, [string, string, string, string]>}
 */
const QUANTITIES = {
  queue_depth: ["Disk *", "Queue depth", "in flight", "depth"],
  iops: ["Disk *", "IOPS", "requests", "depth"],
  lost_requests: ["Disk *", "Lost requests", "lost", "waiting"],
  read_bytes: ["Disk *", "Transfer", "read", "read"],
  write_bytes: ["Disk *", "Transfer", "write", "write"],
  threads_running: ["Threads", "All targets", "running", "running"],
  threads_runnable: ["Threads", "All targets", "ready", "ready"],
  threads_iowait: ["Threads", "All targets", "I/O wait", "waiting"],
  cpu_active: ["CPU", "CPU state", "active", "running"],
  cpu_iowait: ["CPU", "CPU state", "I/O wait", "waiting"],
  cpu_idle: ["CPU", "CPU state", "idle", "idle"],
  io_wait: ["CPU", "I/O wait", "CPUs idle for a blocked thread", "waiting"],
  blocked_threads: ["CPU", "Blocked threads", "blocked on I/O", "waiting"],
  stalled_writers: ["CPU", "Paused writers", "paused for dirty data", "write"],
  compute_only: ["CPU", "Overlap", "compute", "running"],
  compute_and_io: ["CPU", "Overlap", "both", "depth"],
  io_only: ["CPU", "Overlap", "I/O", "waiting"],
  major_faults: ["Page faults", "Major", "major faults", "waiting"],
  minor_faults: ["Page faults", "Minor", "minor faults", "other"],
  calls: ["File calls", "Calls", "calls", "depth"],
  call_read_bytes: ["File calls", "Transfer", "read", "read"],
  call_write_bytes: ["File calls", "Transfer", "write", "write"],
  pcie_inbound_read: ["PCIe", "Inbound", "read", "read"],
  pcie_inbound_write: ["PCIe", "Inbound", "write", "write"],
  pcie_outbound_read: ["PCIe", "Outbound", "read", "read"],
  pcie_outbound_write: ["PCIe", "Outbound", "write", "write"],
  memory_read: ["DRAM", "", "read", "read"],
  memory_write: ["DRAM", "", "write", "write"],
  memory_total: ["DRAM", "", "read and write", "depth"],
  dpdk_spin: ["DPDK", "Spin", "empty polls", "ready"],
  dpdk_spin_time: ["DPDK", "Spin time", "time spinning", "ready"],
  dpdk_packets: ["DPDK", "Packets", "received", "read"],
  dpdk_drops: ["DPDK", "Drops", "dropped", "slow"],
  imported: ["Imported", "", "value", "depth"],
  imported_rate: ["Imported", "", "increase", "depth"],
  imported_active: ["Imported", "", "intervals under way", "depth"],
};

const QUANTITY_ORDER = Object.keys(QUANTITIES);
/** A group with more lanes than this begins folded. */
const MOST_OPEN_LANES = 12;

/** One that is not in the table is still drawn. @param {import("./page_data.js").Track} track */
function placeTrack(track) {
  const [quantity, ...rest] = track.name.split(":"), whose = rest.join(":");
  const rank = QUANTITY_ORDER.indexOf(quantity);
  const place = rank >= 0 ? QUANTITIES[quantity] : ["Other", quantity, quantity, "depth"];
  const [, , name, color] = place;
  let [group, lane] = place;
  const isOneCpu = group === "CPU" && whose !== "";

  if (isOneCpu) [group, lane] = ["Each CPU", ""];
  if (group.includes("*")) group = group.replace("*", () => onHost(whose, track.host));
  else lane = onHost(`${lane} ${whose}`.trim(), track.host);
  const last = rank < 0 || isOneCpu;

  return { group, lane, name, color, track, rank: last ? QUANTITY_ORDER.length + 1 + rank : rank };
}

/** @returns {Map<string, Lane[]>} */
function trackLanes() {
  /** @type {Map<string, Map<string, ReturnType<typeof placeTrack>[]>>} */
  const groups = new Map();

  for (const place of data.tracks.map(placeTrack).sort((a, b) => a.rank - b.rank)) {
    const lanes = entry(groups, place.group, () => new Map());

    entry(lanes, `${place.track.unit} ${place.lane}`, () => []).push(place);
  }
  return new Map([...groups].map(([title, lanes]) => [title, [...lanes.values()].map((places) =>
    seriesLane(places[0].lane, places[0].track.unit, data.interval_ns,
      places.map(({ name, color, track }) => ({ name, color, values: track.values }))))]));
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

/** @returns {Lane} */
function markLane() {
  const { time_ns, kind, text } = data.marks;
  const marks = upTo(data.marks.length);
  /** @param {number} mark */
  const nameOf = (mark) => (kind[mark] === "mark" ? text[mark] : null) ?? kind[mark] ?? "mark";

  return {
    label: "Marks",
    height: 20,
    legend: [],
    paint({ pen, width, height }) {
      let free = -Infinity;

      pen.fillStyle = themeColor("text");
      for (const mark of marks.filter((m) => Math.abs(across(time_ns[m]) - 0.5) <= 0.5)) {
        const x = Math.min(Math.round(across(time_ns[mark]) * width), width - 2);
        const wide = pen.measureText(nameOf(mark)).width;
        const left = x + 5 + wide < width ? x + 5 : x - 4 - wide;

        pen.fillRect(x, 3, 2, height - 6);
        if (left < free) continue;
        pen.fillText(nameOf(mark), left, height - 6);
        free = Math.max(left + wide, x) + 4;
      }
      return "";
    },
    describe(time) {
      /** @param {number} mark */
      const distance = (mark) => Math.abs(time_ns[mark] - time);
      const mark = marks.reduce((a, b) => distance(b) < distance(a) ? b : a);

      return {
        title: `Nearest mark, ${formatMoment(time_ns[mark])}`,
        rows: [[kind[mark] ?? "mark", text[mark] ?? ""]],
      };
    },
  };
}

/** Disks come first, by how many requests they had. @param {string} title */
function requestsOfGroup(title) {
  const { disk, count } = data.kinds;

  return upTo(data.kinds.length).reduce((total, kind) =>
    total + (title === `Disk ${diskName(disk[kind])}` ? count[kind] : 0), 0);
}

/** The first group has no title. @returns {LaneGroup[]} */
export function laneGroups() {
  const lanes = trackLanes(), timed = data.kinds.latency.some((bucket) => bucket >= 0);
  const left = data.thread_count - data.threads.length;

  if (data.threads.length) entry(lanes, "Threads", () => []).push(...threadLanes());
  const groups = [...lanes].map(([title, own]) => ({
    title,
    lanes: own,
    requests: requestsOfGroup(title),
    open: own.length <= MOST_OPEN_LANES && title !== "Each CPU",
    remarks: title === "Threads" && left ? [`${formatCount(left)} idler ones are left out.`] : [],
  })).sort((a, b) => b.requests - a.requests);

  groups.slice(2).forEach((group) => group.open &&= !group.title.startsWith("Disk "));
  return [{
    title: "",
    lanes: [...data.marks.length ? [markLane()] : [], ...timed ? [heatLane(), slowLane()] : []],
    open: true,
    remarks: data.marks.remarks,
  }, ...groups];
}
