/* A lane of the timeline that stacks some quantities. */
import { columnsOf, themeColor } from "./canvas.js";
import { sum, upTo } from "./data.js";
import { formatSpan, formatValue } from "./format.js";

/**
 * @typedef {object} Lane
 * @property {string} label
 * @property {number} height
 * @property {[name: string, color: string][]} legend
 * @property {(surface: import("./canvas.js").Surface) => string} paint returns its scale
 * @property {(time: number, down: number) => import("./dom.js").Tip} describe what was painted;
 *   `down` runs from 0 to 1, and is negative for the keyboard
 * @property {(time: number, down: number) => void} [press]
 */

/** @typedef {{name: string, color: string, values: (number | null)[]}} Series */

/** Null if nothing was measured. @param {(number | null)[]} values */
function meanOf(values) {
  const known = values.filter((value) => value !== null);

  return known.length ? sum(known) / known.length : null;
}

/**
 * Where several intervals share a column, it shows their mean.
 * @param {string} label @param {string} unit @param {number} step in ns @param {Series[]} series
 * @returns {Lane}
 */
export function seriesLane(label, unit, step, series, height = 30) {
  let columns = columnsOf(step, 1, 1);
  /** @param {number} column */
  const valuesIn = (column) => series.map(({ values }) => meanOf(columns.values(values, column)));

  return {
    label,
    height,
    legend: series.length > 1 || ["read", "write"].includes(series[0].name)
      ? series.map(({ name, color }) => [name, color]) : [],
    paint({ pen, width }) {
      columns = columnsOf(step, 1.5, width);
      const stacks = upTo(columns.count).map((column) => valuesIn(column).map((v) => v ?? 0));
      const peak = Math.max(...stacks.map((stack) => sum(stack.filter((v) => v > 0))), 0);
      const low = Math.min(...stacks.flat(), 0), top = unit === "%" ? 100 : peak;
      const scale = (height - 3) / (top - low || 1);
      const colors = series.map(({ color }) => themeColor(color));

      stacks.forEach((stack, column) => {
        const [left, wide] = columns.pixels(column);
        let y = height + low * scale;

        stack.forEach((value, i) => {
          const tall = value > 0 ? Math.max(value * scale, 0.5) : value * scale;

          pen.fillStyle = colors[i];
          pen.fillRect(left, y -= tall, wide, tall);
        });
      });
      return (low ? `${formatValue(low, unit)} to ` : "") + formatValue(top, unit);
    },
    describe(time) {
      const column = columns.at(time);

      return {
        title: `${label}, ${formatSpan(columns.span(column))}`,
        rows: valuesIn(column).map((value, i) => [
          series[i].name,
          value === null ? "not measured" : formatValue(value, unit),
          series[i].color,
        ]),
      };
    },
  };
}
