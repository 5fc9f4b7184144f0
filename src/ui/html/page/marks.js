/* The lane of marks. */
import { across, themeColor } from "./canvas.js";
import { formatClock } from "./clock.js";
import { data, upTo } from "./data.js";
import { formatMoment } from "./format.js";

/** @returns {import("./series.js").Lane} */
export function markLane() {
  const { time_ns, kind, text } = data.marks;
  const marks = upTo(data.marks.length);
  /** @param {number} mark */
  const nameOf = (mark) =>
    (kind[mark] === "mark" ? text[mark] : kind[mark]?.replace("-", " ")) ?? "mark";

  return {
    label: "Marks",
    height: 20,
    legend: [],
    paint({ pen, width, height }) {
      let free = -Infinity;

      pen.fillStyle = themeColor("text");
      for (const mark of marks.filter((m) => Math.abs(across(time_ns[m]) - 0.5) <= 0.5)) {
        const x = Math.min(Math.round(across(time_ns[mark]) * width), width - 2);
        const wide = pen.measureText(nameOf(mark)).width;
        const left = x + 5 + wide < width ? x + 5 : x - 4 - wide;

        pen.fillRect(x, 3, 2, height - 6);
        if (left < free) continue;
        pen.fillText(nameOf(mark), left, height - 6);
        free = Math.max(left + wide, x) + 4;
      }
      return "";
    },
    describe(time) {
      /** @param {number} mark */
      const distance = (mark) => Math.abs(time_ns[mark] - time);
      const mark = marks.reduce((a, b) => distance(b) < distance(a) ? b : a);

      return {
        title: `Nearest mark, ${formatMoment(time_ns[mark])}`,
        clock: formatClock(time_ns[mark]),
        rows: [[kind[mark] ?? "mark", text[mark] ?? ""]],
      };
    },
  };
}
