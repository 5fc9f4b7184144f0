/* The bar that shows and clears the selection; the theme; and the keys that work everywhere. */
import { OPS, data, diskName } from "./data.js";
import { byId, hideTip } from "./dom.js";
import { formatCounted, formatDuration, formatSize, formatSpan } from "./format.js";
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
  const used = [...new Set(data.kinds.disk)].sort((a, b) => a - b);

  if (used.some((disk) => !data.disks.counted[disk])) disks.options[0].text += " of one layer";
  disks.append(...used.map((disk) => new Option(diskName(disk), `${disk}`)));
  ops.append(...OPS.filter((op) => data.kinds.op.includes(op)).map((op) => new Option(op, op)));
  disks.addEventListener("change", () =>
    update({ disk: disks.value ? Number(disks.value) : null }));
  ops.addEventListener("change", () => update({ op: ops.value || null }));
  watch(["disk", "op"], () => {
    disks.value = `${state.disk ?? ""}`;
    ops.value = state.op ?? "";
  });
}

function startChips() {
  const texts = {
    time: () => state.time ? formatSpan(state.time) : "",
    latency: () => bucketsText("latency", formatDuration),
    size: () => bucketsText("size", formatSize),
  };

  for (const [key, text] of Object.entries(texts)) {
    const chip = byId(`${key}-chip`);

    chip.addEventListener("click", () => update({ [key]: null }));
    watch(SELECTION, () => {
      chip.textContent = text();
      chip.hidden = !chip.textContent;
    });
  }
  watch(SELECTION, () => {
    const { count, bytes, latency_ns } = tally(selectedKinds());

    byId("totals").textContent = !data.kinds.length ? data.devices.remarks[0] ?? "0 requests"
      : `${formatCounted(count, "request")}, ${formatSize(bytes)}, ` +
        `${formatDuration(latency_ns)} of I/O time`;
  });
}

function startTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const followSystem = () => update({ theme: dark.matches ? "dark" : "light" });

  followSystem();
  dark.addEventListener("change", followSystem);
  byId("theme").addEventListener("click", () =>
    update({ theme: state.theme === "dark" ? "light" : "dark" }));
  watch(["theme"], () => {
    document.documentElement.dataset.theme = state.theme;
    byId("theme").textContent = state.theme === "dark" ? "Light" : "Dark";
  });
}

function startKeys() {
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  /** @param {string} selector */
  const jump = (selector) => () =>
    /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();
  /** @type {Record<string, () => void>} */
  const actions = {
    "?": () => help.showModal(),
    "/": jump("#search"),
    "t": jump('#lanes [tabindex="0"]'),
    "h": jump('#latency .bucket[tabindex="0"]'),
    "g": jump('#grid [tabindex="0"]'),
    "f": jump('#flame [tabindex="0"]'),
    "s": () => byId("slow").querySelector("button")?.click(),
    "Escape": () => {
      hideTip();
      update(NO_SELECTION);
    },
  };

  byId("keys").addEventListener("click", actions["?"]);
  document.addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.matches("input, select");

    if (typing || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}

export function startToolbar() {
  startTheme();
  startPickers();
  startChips();
  startKeys();
}
