/* Where each track is drawn, and what it is called there. */
import { deviceTitle, onHost } from "./data.js";
import { formatName } from "./format.js";

/**
 * A track is named "quantity:whose". For each quantity: its group, or * for its device; its
 * lane; and its own name and colour. Those that share a lane add up, unless they
 * are latencies.
 * @type {Record<string, [string, string, string, string]>}
 */
const QUANTITIES = {
  latency_max: ["*", "Latency spread", "max", "most"],
  latency_p99: ["*", "Latency spread", "p99", "tail"],
  latency_p50: ["*", "Latency spread", "p50", "median"],
  queue_depth: ["*", "Queue depth", "in flight", "depth"],
  iops: ["*", "IOPS", "requests", "depth"],
  lost_requests: ["*", "Lost requests", "lost", "waiting"],
  read_bytes: ["*", "Transfer", "read", "read"],
  write_bytes: ["*", "Transfer", "write", "write"],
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
  ipc: ["Counters", "Instructions per cycle", "IPC", "running"],
  events: ["Counters", "", "events", "depth"],
  major_faults: ["Page faults", "Major", "major faults", "waiting"],
  minor_faults: ["Page faults", "Minor", "minor faults", "other"],
  calls: ["File calls", "Calls", "calls", "depth"],
  call_read_bytes: ["File calls", "Transfer", "read", "read"],
  call_write_bytes: ["File calls", "Transfer", "write", "write"],
  pcie_inbound_read: ["PCIe", "Inbound", "read", "read"],
  pcie_inbound_write: ["PCIe", "Inbound", "write", "write"],
  pcie_outbound_read: ["PCIe", "Outbound", "read", "read"],
  pcie_outbound_write: ["PCIe", "Outbound", "write", "write"],
  pcie_derived_inbound_read: ["PCIe, derived from block I/O", "Inbound", "read", "read"],
  pcie_derived_inbound_write: ["PCIe, derived from block I/O", "Inbound", "write", "write"],
  memory_read: ["DRAM", "", "read", "read"],
  memory_write: ["DRAM", "", "write", "write"],
  memory_total: ["DRAM", "", "read and write", "depth"],
  dpdk_packets: ["DPDK", "Packets", "received", "read"],
  dpdk_drops: ["DPDK", "Drops", "dropped", "slow"],
  dpdk_spin: ["DPDK", "Empty polls", "empty polls", "ready"],
  dpdk_spin_time: ["DPDK", "Spin time", "time spinning", "ready"],
  imported: ["Imported", "", "value", "depth"],
  imported_rate: ["Imported", "", "increase", "depth"],
  imported_active: ["Imported", "", "intervals under way", "depth"],
};

const QUANTITY_ORDER = Object.keys(QUANTITIES);

/**
 * "port 0, pid 7" for port0/7. Names that the user chose stay as they are.
 * @param {string} quantity @param {string} whose
 */
function spellOwner(quantity, whose) {
  if (quantity.startsWith("imported")) {
    return whose.replace(/:(\d+)\/(\d+)$/, ", pid $1, thread $2").replace(/:(\d+)$/, ", pid $1");
  }
  if (quantity.startsWith("dpdk_spin")) return whose.replace(/\/(\d+)$/, " $1");
  if (quantity === "events") return whose;
  return whose.replace(/\/(\d+)$/, ", pid $1").replace(/^cpu(?=\d)/, "CPU ")
    .replace(/\b(port|socket|unit)(?=\d)/g, "$1 ").replace(/(?<=^socket \d+)\//, ", ");
}

/** One that is not in the table is still drawn. @param {import("./page_data.js").Track} track */
export function placeTrack(track) {
  const [quantity, ...rest] = track.name.split(":"), whose = rest.join(":");
  const rank = QUANTITY_ORDER.indexOf(quantity);
  const place = rank >= 0 ? QUANTITIES[quantity]
    : ["Other", formatName(quantity), "value", "depth"];
  const [, , name, color] = place;
  let [group, lane] = place;
  const isOneCpu = group === "CPU" && whose !== "";

  if (isOneCpu) [group, lane] = ["Each CPU", ""];
  if (group === "*") group = deviceTitle(onHost(whose, track.host));
  else lane = onHost([lane, spellOwner(quantity, whose)].filter(Boolean).join(", "), track.host);
  const last = rank < 0 || isOneCpu;

  return { group, lane, name, color, track, rank: last ? QUANTITY_ORDER.length + 1 + rank : rank };
}
