/* A lane of a disk's median, 99th percentile and longest latency, on a logarithmic scale. */
import { columnsOf, themeColor } from "./canvas.js";
import { data, upTo } from "./data.js";
import { formatDuration, formatSpan } from "./format.js";

/**
 * Percentiles have no mean, so where intervals share a column it shows the highest of each.
 * @param {string} label @param {import("./series.js").Series[]} series the highest first
 * @returns {import("./series.js").Lane}
 */
export function spreadLane(label, series) {
  const step = data.interval_ns;
  let columns = columnsOf(step, 1, 1);
  /** @param {number} column */
  const highestIn = (column) => series.map(({ values }) => {
    const known = columns.values(values, column).filter((value) => value !== null);

    return known.length ? Math.max(...known) : null;
  });

  return {
    label,
    height: 40,
    legend: series.map(({ name, color }) => /** @type {[string, string]} */ ([name, color]))
      .reverse(),
    paint({ pen, width, height }) {
      columns = columnsOf(step, 3, width);
      const levels = upTo(columns.count).map(highestIn);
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
      const prefix = span.to - span.from > step ? "highest " : "";

      return {
        title: `${label}, ${formatSpan(span)}`,
        rows: highestIn(column).map((value, i) => [
          (series[i].name === "max" ? "" : prefix) + series[i].name,
          value === null ? "no request" : formatDuration(value),
          series[i].color,
        ]),
      };
    },
  };
}
