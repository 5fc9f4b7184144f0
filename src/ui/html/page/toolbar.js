/* The bar that shows and clears the selection. */
import { USED_DISKS, USED_OPS, data, diskName, sum } from "./data.js";
import { byId } from "./dom.js";
import {
  exactStep, formatCount, formatCounted, formatDuration, formatMoment, formatSize,
} from "./format.js";
import { selectedKinds, tally } from "./selection.js";
import { NO_SELECTION, SELECTION, state, update, watch } from "./state.js";

/** @param {"latency" | "size"} metric @param {(bound: number) => string} format */
function bucketsText(metric, format) {
  const span = state[metric], { low, high, length } = data[metric];

  if (!span) return "";
  const end = span.to < length ? `to ${format(high[span.to - 1])}` : "or more";

  return `${metric} ${format(low[span.from])} ${end}`;
}

function startPickers() {
  const disks = /** @type {HTMLSelectElement} */ (byId("disk"));
  const ops = /** @type {HTMLSelectElement} */ (byId("op"));

  if (data.kinds.counted.includes(0)) {
    disks.options[0].text += " of one layer";
  }
  disks.append(...USED_DISKS.map((disk) => new Option(diskName(disk), `${disk}`)));
  ops.append(...USED_OPS.map((op) => new Option(op, op)));
  disks.addEventListener("change", () =>
    update({ disk: disks.value ? Number(disks.value) : null }));
  ops.addEventListener("change", () => update({ op: ops.value || null }));
  watch(["disk", "op"], () => {
    disks.value = `${state.disk ?? ""}`;
    ops.value = state.op ?? "";
  });
}

/**
 * With every digit, so that `platio report` counts the same for these times. The first and the last
 * moment also hold what lies beyond them, and so have no number.
 * @param {import("./state.js").Span} span
 */
function timeText({ from, to }) {
  const [hasStart, hasEnd] = [from > data.from_ns, to < data.to_ns];
  const step = exactStep(hasStart ? from : 0, hasEnd ? to : 0);
  const [start, end] = [formatMoment(from, step), formatMoment(to, step)];

  if (hasStart && hasEnd) return `${start.slice(0, -2)} to ${end}`;
  return `${hasStart ? start : "start"} to ${hasEnd ? end : "end"}`;
}

function startChips() {
  const texts = {
    time: () => state.time ? timeText(state.time) : "",
    latency: () => bucketsText("latency", formatDuration),
    size: () => bucketsText("size", formatSize),
    failed: () => state.failed ? "failed" : "",
  };

  for (const [key, text] of Object.entries(texts)) {
    const chip = byId(`${key}-chip`), cleared = NO_SELECTION[/** @type {keyof texts} */ (key)];

    chip.addEventListener("click", () => update({ [key]: cleared }));
    watch(SELECTION, () => {
      chip.textContent = text();
      chip.hidden = !chip.textContent;
    });
  }
}

function startTotals() {
  byId("failed").addEventListener("click", () => update({ failed: true }));
  watch(SELECTION, () => {
    const { count, bytes, latency_ns, byKind } = tally(selectedKinds());
    const failed = sum(byKind.filter((_, kind) => data.kinds.failed[kind]));

    byId("totals").textContent = !data.kinds.length
      ? data.devices.remarks[0] ?? `0 requests${data.filter ? " pass the filter" : ""}`
      : `${formatCounted(count, "request")}, ${formatSize(bytes)}, ` +
        `${formatDuration(latency_ns)} of I/O time`;
    byId("failed").textContent = `${formatCount(failed)} failed`;
    byId("failed").hidden = !failed || state.failed;
  });
}

export function startToolbar() {
  startPickers();
  startChips();
  startTotals();
}
