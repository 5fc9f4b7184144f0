/* For each DPDK queue and thread, how many packets its receive polls returned. */
import { data, entry, onHost, sum, upTo } from "./data.js";
import { attachTip, byId, el, remark, swatch } from "./dom.js";
import { stepThrough } from "./focus.js";
import { formatCount, formatCounted, formatShare } from "./format.js";
import { selectedWindows } from "./selection.js";
import { FOUND, watch } from "./state.js";

/** The collector counts larger batches as this. */
const OVER_LIMIT = 513, MOST_BARS = 64;

/**
 * Empty polls would dwarf the rest, so they stand in the caption.
 * @param {[string, number[]]} poller
 */
function batchChart([name, counts]) {
  const polls = sum(counts), largest = Math.max(counts.length - 1, 1);
  const step = Math.ceil(largest / MOST_BARS);
  /** @param {number} batch */
  const batchText = (batch) => batch >= OVER_LIMIT ? `over ${OVER_LIMIT - 1}` : `${batch}`;
  const bars = upTo(Math.ceil(largest / step)).map((i) => {
    const first = 1 + i * step, last = Math.min(first + step - 1, largest);

    return {
      label: batchText(first) + (last > first ? ` to ${batchText(last)}` : ""),
      count: sum(counts.slice(first, last + 1)),
    };
  });
  const most = Math.max(...bars.map((bar) => bar.count), 1);
  const chart = el("div", "columns", ...bars.map(({ label, count }, i) => {
    const part = swatch("read", "part"), column = el("div", "", count ? part : "");

    part.style.height = `${100 * count / most}%`;
    column.tabIndex = i ? -1 : 0;
    column.setAttribute("role", "img");
    column.setAttribute("aria-label", `batches of ${label}: ${formatCount(count)}`);
    attachTip(column, () => ({
      title: `Batches of ${label}`,
      rows: [["polls", formatCount(count)], ["share", formatShare(count, polls)]],
    }));
    return column;
  }));

  stepThrough(chart, "div", "ArrowLeft", "ArrowRight");
  return el("figure", "",
    el("figcaption", "", el("span", "", name), el("span", "muted",
      `${formatCounted(polls, "poll")}, ${formatShare(counts[0] ?? 0, polls)} empty`)),
    chart,
    el("div", "ends muted", ...["1", "packets in a batch", batchText(largest)]
      .map((text) => el("span", "", text))));
}

function drawBatches() {
  const { host, port, queue, tid, batch, weight, joined } = data.batches;
  const { rows, caveat } = selectedWindows(data.batches);
  const left = sum(rows.filter((row) => joined[row]).map((row) => weight[row]));
  /** @type {Map<string, number[]>} */
  const pollers = new Map();

  for (const row of rows.filter((at) => !joined[at])) {
    const name = onHost(`Port ${port[row]}, queue ${queue[row]}, thread ${tid[row]}`, host[row]);
    const counts = entry(pollers, name, () => []), size = Math.min(batch[row], OVER_LIMIT);

    while (counts.length <= size) counts.push(0);
    counts[size] += weight[row];
  }
  byId("batches").replaceChildren(...pollers.size
    ? [...pollers].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })).map(batchChart)
    : [remark("There were no polls in this time.")]);
  byId("batches-remark").textContent =
    caveat + (left ? ` ${formatCounted(left, "poll")} of the rarest sizes did not fit.` : "");
}

export function startBatches() {
  byId("batches-panel").hidden = !data.batches.length;
  watch(FOUND, drawBatches);
}
