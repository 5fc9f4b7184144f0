/* One request: where its time went, whose it was, its stacks, and their source. */
import { formatClock } from "./clock.js";
import { data, diskName, diskOf, latencyOf, opOf, partsOf } from "./data.js";
import { byId, el, factList, remark, swatch } from "./dom.js";
import { formatCount, formatDuration, formatMoment, formatName, formatSize } from "./format.js";
import { partFinder } from "./found.js";
import { processName } from "./groupings.js";
import { stackList } from "./stack.js";
import { state, watch } from "./state.js";

const BELOW_BLAMED_PIXELS = 20;

/** @param {number} request */
function phasesOf(request) {
  const { throttle_ns, queue_ns, device_ns, why } = data.requests;
  const phases = [
    { name: "throttled", ns: throttle_ns[request], color: "ready" },
    { name: "queued", ns: queue_ns[request], color: "other" },
    device_ns[request] === null
      ? { name: "queued or in the device", ns: latencyOf(request), color: "depth" }
      : { name: "in the device", ns: device_ns[request], color: "depth" },
  ].flatMap(({ ns, ...rest }) => ns ? [{ ns, ...rest }] : []);
  const bar = el("div", "phases", ...phases.map(({ name, ns, color }) => {
    const part = swatch(color, "part");

    part.style.flexGrow = `${ns}`;
    part.title = `${name} ${formatDuration(ns)}`;
    return part;
  }));

  return [bar, el("p", "why",
    why[request] ?? phases.map(({ name, ns }) => `${name} ${formatDuration(ns)}`).join("; "))];
}

/** @param {number} part @param {boolean} shared */
function describePart(part, shared) {
  const origin = data.parts.origin[part], offset = data.parts.offset[part];
  const { pid, tid, process, thread, role, cause, basis, file, stack_note, stack, kernel_stack } =
    data.origins;
  const user = stack[origin], kernel = kernel_stack[origin];
  const roleText = role[origin] === process[origin] ? "" : ` (${role[origin]})`;
  const threadText = tid[origin] === pid[origin] ? "" : `, thread ${thread[origin]} ${tid[origin]}`;

  return [
    shared ? el("h3", "", `Origin of ${formatSize(data.parts.bytes[part])}`) : "",
    factList([
      ["File", (file[origin] ?? "unknown") + (offset === null ? "" : ` at ${formatCount(offset)}`)],
      ["Process", processName(origin) + roleText + threadText],
      ["Cause", `${cause[origin]} (${basis[origin]})`],
    ]),
    user === null ? remark(`No user stack: ${stack_note[origin] ?? "unknown"}.`) : stackList(user),
    kernel === null ? "" : el("details", "", el("summary", "", "Kernel stack"),
      stackList(kernel, false)),
  ];
}

/** The origins that the user looked for come first. @param {number} request */
function describeRequest(request) {
  const { time_ns, bytes, status } = data.requests, latency = latencyOf(request);
  const parts = [...new Set([...partFinder()(request), ...partsOf(request)])];
  const size = bytes[request] ? `${formatSize(bytes[request])} ` : "";
  const when = [formatMoment(time_ns[request]), formatClock(time_ns[request])];
  const shared = parts.length > 1 || data.parts.bytes[parts[0]] !== bytes[request];

  return [
    el("h2", "", `${size}${opOf(request)} on ${diskName(diskOf(request))}` +
      (latency === null ? "" : `, ${formatDuration(latency)}`),
    status[request] === "ok" ? "" : el("span", "badge high", status[request])),
    el("p", "when muted", when.filter(Boolean).join(", ")),
    ...phasesOf(request),
    ...parts.flatMap((part) => describePart(part, shared)),
    factList(data.request_facts.columns.map(({ name, texts }) =>
      [formatName(name), texts[request]])),
  ];
}

/** Scrolls the pane, and not the page, until the blamed line is in sight. */
function revealBlamedLine() {
  const pane = byId("detail");
  const line = pane.querySelector(".here") ?? pane.querySelector('[aria-expanded="true"]');

  pane.scrollTop = 0;
  if (!line) return;
  pane.scrollTop = line.getBoundingClientRect().bottom + BELOW_BLAMED_PIXELS -
    pane.getBoundingClientRect().bottom;
}

export function startDetail() {
  watch(["request"], () => {
    byId("detail").replaceChildren(...state.request === null
      ? [remark("Choose a request to see its stack and source.")] : describeRequest(state.request));
    requestAnimationFrame(revealBlamedLine);
  });
}
