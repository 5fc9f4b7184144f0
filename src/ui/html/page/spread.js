/* A lane of a disk's median, 99th percentile and longest latency, on a logarithmic scale. */
import { columnsOf, themeColor } from "./canvas.js";
import { data, upTo } from "./data.js";
import { formatDuration, formatSpan } from "./format.js";

/** @type {Record<string, string>} */
const JOINED_NAMES = { max: "max", p99: "highest p99", p50: "median p50" };

/**
 * Percentiles have no mean. Where intervals share a column, it shows the middle one of their
 * medians, and the highest of the others.
 * @param {string} label @param {import("./series.js").Series[]} series the highest first
 * @returns {import("./series.js").Lane}
 */
export function spreadLane(label, series) {
  const step = data.interval_ns;
  let columns = columnsOf(step, 1, 1);
  /** @param {number} column */
  const levelsIn = (column) => series.map(({ name, values }) => {
    const known = columns.values(values, column).filter((value) => value !== null);

    return known.sort((a, b) => a - b).at(name === "p50" ? known.length >> 1 : -1) ?? null;
  });

  return {
    label,
    height: 40,
    legend: series.map(({ name, color }) => /** @type {[string, string]} */ ([name, color]))
      .reverse(),
    paint({ pen, width, height }) {
      columns = columnsOf(step, 3, width);
      const levels = upTo(columns.count).map(levelsIn);
      const known = levels.flat().flatMap((value) => value ? [value] : []);
      const top = Math.max(...known), floor = Math.min(...known) / 2;

      levels.forEach((values, column) => values.forEach((value, i) => {
        const [left, wide] = columns.pixels(column);

        if (!value) return;
        pen.fillStyle = themeColor(series[i].color);
        pen.fillRect(left, height, wide,
          -(height - 3) * Math.log(value / floor) / Math.log(top / floor));
      }));
      return known.length ? `${formatDuration(top)}\n${formatDuration(floor)}` : "";
    },
    describe(time) {
      const column = columns.at(time), span = columns.span(column);
      const isJoined = span.to - span.from > step;

      return {
        title: `Requests that completed, ${formatSpan(span)}`,
        rows: levelsIn(column).map((value, i) => [
          isJoined ? JOINED_NAMES[series[i].name] : series[i].name,
          value === null ? "no request" : formatDuration(value),
          series[i].color,
        ]),
      };
    },
  };
}
