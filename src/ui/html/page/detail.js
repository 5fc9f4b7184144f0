/* One request: where its time went, whose it was, its stacks, and their source. */
import { data, diskName, framePlace, latencyOf, partsOf, sourceLine, upTo } from "./data.js";
import { button, byId, el, remark, stepThrough, swatch } from "./dom.js";
import { formatCount, formatDuration, formatSize } from "./format.js";
import { state, watch } from "./state.js";

const CONTEXT_LINES = 3;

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

/** @param {[string, string | null][]} facts those that are null are left out */
function factList(facts) {
  return el("dl", "", ...facts.flatMap(([name, value]) =>
    value === null ? [] : [el("dt", "", name), el("dd", "", value)]));
}

/** "Submitter tid" for submitter_tid; a value has its own unit. @param {string} column */
function labelOf(column) {
  return column[0].toUpperCase() + column.slice(1).replace(/_(ns|pct)$/, "").replaceAll("_", " ");
}

/** @param {number} frame */
function sourceOf(frame) {
  const source = data.frames.source[frame], line = data.frames.line[frame];

  if (!source || !line) return [remark("This code has no line information.")];
  if (sourceLine(source, line) === undefined) {
    return [remark(`The result holds no text of ${source}.`)];
  }
  const lines = upTo(2 * CONTEXT_LINES + 1).map((i) => line - CONTEXT_LINES + i)
    .filter((number) => sourceLine(source, number) !== undefined)
    .map((number) => el("div", number === line ? "here" : "",
      el("span", "line", `${number}`), el("code", "", sourceLine(source, number) ?? "")));

  return [el("div", "source", ...lines)];
}

/** Pressing a frame shows its source beneath it. @param {number} number */
function stackList(number, withSource = true) {
  const { frames, site, cut } = data.stacks[number];
  const list = el("div", "stack"), source = el("div");
  const items = frames.map((frame, at) => {
    const item = button("frame", () => show(at), el("span", "name", data.frames.name[frame]),
      el("span", "place", (data.frames.inlined[frame] ? "inlined, " : "") + framePlace(frame)));

    item.title = `${data.frames.name[frame]}\n` +
      (data.frames.source[frame] ?? data.frames.module[frame] ?? "");
    item.tabIndex = at ? -1 : 0;
    return item;
  });
  /** @param {number} at */
  const show = (at) => {
    items.forEach((item, i) => item.setAttribute("aria-expanded", `${i === at}`));
    source.replaceChildren(...sourceOf(frames[at]));
    items[at].after(source);
  };

  list.append(...items, cut ? remark(`The stack stops short: ${cut}.`) : "");
  if (withSource && site !== null) show(frames.indexOf(site));
  stepThrough(list, ".frame");
  return list;
}

/** @param {number} part @param {boolean} shared */
function describePart(part, shared) {
  const origin = data.parts.origin[part], offset = data.parts.offset[part];
  const { pid, tid, process, thread, cause, basis, file, stack_note, stack, kernel_stack } =
    data.origins;
  const user = stack[origin], kernel = kernel_stack[origin];
  const threadText = tid[origin] === pid[origin] ? "" : `, thread ${thread[origin]} ${tid[origin]}`;

  return [
    shared ? el("h3", "", `Origin of ${formatSize(data.parts.bytes[part])}`) : "",
    factList([
      ["File", (file[origin] ?? "unknown") + (offset === null ? "" : ` at ${formatCount(offset)}`)],
      ["Process", `${process[origin] ?? "unknown"} ${pid[origin] ?? ""}${threadText}`],
      ["Cause", `${cause[origin]} (${basis[origin]})`],
    ]),
    user === null ? remark(`No user stack: ${stack_note[origin] ?? "unknown"}.`) : stackList(user),
    kernel === null ? "" : el("details", "", el("summary", "", "Kernel stack"),
      stackList(kernel, false)),
  ];
}

/** @param {number} request */
function describeRequest(request) {
  const { kind, bytes, status } = data.requests;
  const latency = latencyOf(request), parts = partsOf(request);
  const size = bytes[request] ? `${formatSize(bytes[request])} ` : "";

  return [
    el("h2", "", `${size}${data.kinds.op[kind[request]]} on ` +
      diskName(data.kinds.disk[kind[request]]) +
      (latency === null ? "" : `, ${formatDuration(latency)}`),
    status[request] === "ok" ? "" : el("span", "badge high", status[request])),
    ...phasesOf(request),
    ...parts.flatMap((part) => describePart(part, parts.length > 1)),
    factList(data.request_facts.columns.map(({ name, texts }) => [labelOf(name), texts[request]])),
  ];
}

export function startDetail() {
  watch(["request"], () => byId("detail").replaceChildren(...state.request === null
    ? [remark("Choose a request to see its stack and source.")] : describeRequest(state.request)));
}
