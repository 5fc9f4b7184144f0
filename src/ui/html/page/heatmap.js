/* The lanes that count the selected requests: the latency heat map, and the slow ones. */
import { columnsOf, themeColor } from "./canvas.js";
import { cellCounts, data, sum } from "./data.js";
import { formatCount, formatDuration, formatSpan, powerOfTen } from "./format.js";
import { selectedKinds } from "./selection.js";
import { holds, state, update } from "./state.js";

const HEAT_HEIGHT = 84, COLUMN_PIXELS = 6;

/**
 * Counts requests by column and latency bucket.
 * @param {number} width @param {boolean[]} kinds
 */
function countColumns(width, kinds) {
  const step = data.slice_ns || powerOfTen((state.view.to - state.view.from) / 300);
  const columns = columnsOf(step, COLUMN_PIXELS, width);
  const counts = Array.from({ length: columns.count }, () => data.latency.low.map(() => 0));

  for (let row = 0; row < cellCounts.length; row++) {
    const kind = cellCounts.kind[row], bucket = data.kinds.latency[kind];
    const column = kinds[kind] && bucket >= 0 ? counts[columns.at(cellCounts.time_ns[row])] : null;

    if (column) column[bucket] += cellCounts.count[row];
  }
  return { columns, counts };
}

/** @returns {import("./series.js").Lane} */
export function heatLane() {
  const buckets = data.kinds.latency.filter((bucket) => bucket >= 0);
  const lowest = Math.min(...buckets), highest = Math.max(...buckets);
  const tall = HEAT_HEIGHT / (highest - lowest + 1);
  /** @param {number} bucket */
  const topOf = (bucket) => Math.round((highest - bucket) * tall);
  /** @param {number} down */
  const bucketAt = (down) => Math.max(highest - Math.floor(down * HEAT_HEIGHT / tall), lowest);
  let heat = countColumns(1, []);

  return {
    label: "Latency",
    height: HEAT_HEIGHT,
    legend: [["usual", "heat"], ["slow", "slow"]],
    paint({ pen, width }) {
      heat = countColumns(width, selectedKinds("latency"));
      // Each colour has its own scale, or the few slow requests would all be faint.
      const [mostUsual, mostSlow] = [[0, state.threshold], [state.threshold]].map((buckets) =>
        Math.max(...heat.counts.map((column) => Math.max(...column.slice(...buckets))), 1));
      const usual = themeColor("heat"), slow = themeColor("slow");

      heat.counts.forEach((counts, column) => {
        const [left, wide] = heat.columns.pixels(column);

        counts.forEach((count, bucket) => {
          const isSlow = bucket >= state.threshold, faintest = isSlow ? 0.3 : 0.1;

          if (!count) return;
          const strength = Math.log1p(count) / Math.log1p(isSlow ? mostSlow : mostUsual);

          pen.fillStyle = isSlow ? slow : usual;
          pen.globalAlpha = (faintest + (1 - faintest) * strength) *
            (holds(state.latency, bucket) ? 1 : 0.5);
          pen.fillRect(left, topOf(bucket), wide, topOf(bucket - 1) - topOf(bucket) - 1);
        });
      });
      pen.globalAlpha = 0.7;
      pen.fillStyle = slow;
      for (let x = 0; x < width; x += 6) pen.fillRect(x, topOf(state.threshold - 1) - 1, 3, 1);
      return `${formatDuration(data.latency.high[highest])}\n` +
        formatDuration(data.latency.low[lowest]);
    },
    describe(time, down) {
      const column = heat.columns.at(time), counts = heat.counts[column] ?? [];
      const shown = down < 0 ? [...counts.keys()].filter((bucket) => counts[bucket]).reverse()
        : [bucketAt(down)];

      return {
        title: `Requests, ${formatSpan(heat.columns.span(column))}`,
        rows: shown.map((bucket) => [data.latency.label[bucket], formatCount(counts[bucket] ?? 0)]),
      };
    },
    press(time, down) {
      const column = heat.columns.at(time), bucket = bucketAt(down);
      const span = heat.columns.span(column);

      if (down < 0) update({ time: span });
      else if (!heat.counts[column]?.[bucket]) update({ time: null });
      else update({ time: span, latency: { from: bucket, to: bucket + 1 } });
    },
  };
}

/** @returns {import("./series.js").Lane} */
export function slowLane() {
  let heat = countColumns(1, []);
  /** @param {number[]} counts */
  const slowIn = (counts) => sum(counts.slice(state.threshold));

  return {
    label: "Slow requests",
    height: 20,
    legend: [],
    paint({ pen, width, height }) {
      heat = countColumns(width, selectedKinds());
      const counts = heat.counts.map(slowIn), most = Math.max(...counts);

      pen.fillStyle = themeColor("slow");
      counts.forEach((count, column) => {
        const [left, wide] = heat.columns.pixels(column);

        if (count) pen.fillRect(left, height, wide, -Math.max(count / most * (height - 3), 2));
      });
      return formatCount(most);
    },
    describe(time) {
      const column = heat.columns.at(time);

      return {
        title: `Slow requests, ${formatSpan(heat.columns.span(column))}`,
        rows: [[`${formatDuration(data.latency.low[state.threshold])} or more`,
          formatCount(slowIn(heat.counts[column] ?? [])), "slow"]],
      };
    },
  };
}
