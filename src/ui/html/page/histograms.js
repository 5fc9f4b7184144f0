/* The histograms of latency and size, whose buckets select, and the slow threshold. */
import { OPS, USED_OPS, data, sum, upTo } from "./data.js";
import { attachTip, button, byId, el, legendOf, remark, swatch } from "./dom.js";
import { onKeys, stepThrough } from "./focus.js";
import { formatCount, formatDuration, formatShare } from "./format.js";
import { selectedKinds, tally } from "./selection.js";
import { SELECTION, holds, state, update, watch } from "./state.js";

/** @typedef {"latency" | "size"} Metric */

/** For each bucket, a count of each operation. @param {Metric} metric */
function countBuckets(metric) {
  const counts = data[metric].low.map(() => OPS.map(() => 0));

  tally(selectedKinds(metric)).byKind.forEach((count, kind) => {
    const bucket = data.kinds[metric][kind];

    if (bucket >= 0) counts[bucket][OPS.indexOf(data.kinds.op[kind])] += count;
  });
  return counts;
}

/** @param {Metric} metric @param {number} bucket @param {boolean} extend */
function pressBucket(metric, bucket, extend) {
  const old = state[metric];

  if (old && extend) {
    update({ [metric]: { from: Math.min(old.from, bucket), to: Math.max(old.to, bucket + 1) } });
  } else {
    const again = old?.from === bucket && old.to === bucket + 1;

    update({ [metric]: again ? null : { from: bucket, to: bucket + 1 } });
  }
}

/**
 * Rows stay the same whatever is selected, so that none moves under the pointer.
 * @param {Metric} metric
 */
function bucketsShown(metric) {
  const used = [...new Set(data.kinds[metric])].filter((b) => b >= 0).sort((a, b) => a - b);

  if (metric === "size" || !used.length) return used;
  return upTo(used[used.length - 1] - used[0] + 1).map((i) => used[0] + i);
}

/** No selection gives a bucket more. @param {Metric} metric */
function largestBucket(metric) {
  return Math.max(...data[metric].low.map((_, bucket) =>
    sum(data.kinds.count.filter((_, kind) => data.kinds[metric][kind] === bucket))));
}

/** @param {Metric} metric */
function startHistogram(metric) {
  const holder = byId(metric), buckets = bucketsShown(metric);
  let counts = countBuckets(metric);
  const rows = buckets.map((bucket, i) => {
    const label = data[metric].high[bucket] > 1 ? data[metric].label[bucket]
      : metric === "size" ? "0 B" : "0";
    const row = el("button", "bucket", el("span", "range", label), el("span", "bar"),
      el("span", "count"));

    row.tabIndex = i ? -1 : 0;
    row.addEventListener("click", (event) => pressBucket(metric, bucket, event.shiftKey));
    attachTip(row, () => ({
      title: `${label}: ${formatShare(sum(counts[bucket]), sum(counts.flat()))} of requests`,
      rows: OPS.flatMap((op, at) =>
        counts[bucket][at] ? [[op, formatCount(counts[bucket][at]), op]] : []),
    }));
    return row;
  });

  holder.append(...rows.length ? rows : [remark("There are no requests.")]);
  holder.style.setProperty("--count", `${formatCount(largestBucket(metric)).length}ch`);
  stepThrough(holder, ".bucket");
  watch(SELECTION, () => {
    counts = countBuckets(metric);
    const most = Math.max(...counts.map(sum));

    buckets.forEach((bucket, i) => {
      const [, bar, count] = rows[i].children;

      bar.replaceChildren(...OPS.flatMap((op, at) => {
        const part = swatch(op, "part");

        part.style.width = `${100 * counts[bucket][at] / most}%`;
        return counts[bucket][at] ? [part] : [];
      }));
      count.textContent = formatCount(sum(counts[bucket]));
      rows[i].classList.toggle("empty", !sum(counts[bucket]));
      rows[i].classList.toggle("left-out", !holds(state[metric], bucket));
      rows[i].setAttribute("aria-pressed", `${!!state[metric] && holds(state[metric], bucket)}`);
    });
  });
  return { buckets, rows };
}

/**
 * It moves from bound to bound, where counts are exact.
 * @param {number[]} buckets @param {HTMLElement[]} rows
 */
function startThreshold(buckets, rows) {
  const first = buckets[0], end = Math.min(first + buckets.length, data.latency.length - 1);
  const handle = el("span", "handle"), line = el("div", "threshold", handle);
  const choose = button("link", () =>
    update({ latency: { from: state.threshold, to: data.latency.length } }));
  /** @param {number} bucket */
  const moveTo = (bucket) => update({ threshold: Math.min(Math.max(bucket, first), end) });
  /** @param {number} by @returns {(event: KeyboardEvent) => void} */
  const step = (by) => () => moveTo(state.threshold + by);

  line.tabIndex = 0;
  line.setAttribute("role", "slider");
  line.setAttribute("aria-label", "Slow threshold");
  line.setAttribute("aria-orientation", "vertical");
  line.setAttribute("aria-valuemin", `${first}`);
  line.setAttribute("aria-valuemax", `${end}`);
  onKeys(line, { ArrowUp: step(-1), ArrowLeft: step(-1), ArrowDown: step(1), ArrowRight: step(1) });
  line.addEventListener("pointerdown", (event) => line.setPointerCapture(event.pointerId));
  line.addEventListener("pointermove", (event) => {
    const above = rows.filter((row) => {
      const { top, height } = row.getBoundingClientRect();

      return top + height / 2 < event.clientY;
    }).length;

    if (line.hasPointerCapture(event.pointerId)) moveTo(first + above);
  });
  byId("latency").append(line);
  byId("slow").append(choose);
  moveTo(state.threshold);
  watch([...SELECTION, "threshold"], () => {
    const counts = countBuckets("latency").map(sum), slow = sum(counts.slice(state.threshold));
    const bound = formatDuration(data.latency.low[state.threshold]);

    // The styles order the rows around the line: moving it would take its focus away.
    rows.forEach((row, i) => row.classList.toggle("slow", buckets[i] >= state.threshold));
    handle.textContent = `slow from ${bound}`;
    line.setAttribute("aria-valuenow", `${state.threshold}`);
    line.setAttribute("aria-valuetext", bound);
    choose.textContent = `${formatCount(slow)} slow, ${formatShare(slow, sum(counts))}`;
    choose.disabled = !slow;
  });
}

export function startHistograms() {
  const { buckets, rows } = startHistogram("latency");

  if (buckets.length) startThreshold(buckets, rows);
  startHistogram("size");
  byId("ops").append(...legendOf(USED_OPS.map((op) => [op, op])));
}
