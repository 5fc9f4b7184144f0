/* For each file, the offsets of its requests against time. */
import { across, paintAxis, prepare, themeColor } from "./canvas.js";
import { formatClock } from "./clock.js";
import { USED_OPS, data, entry, latencyOf, opOf, weightOf } from "./data.js";
import { byId, el, hideTip, legendOf, remark, showTip } from "./dom.js";
import { onKeys } from "./focus.js";
import { formatCount, formatCounted, formatDuration, formatMoment, formatSize } from "./format.js";
import { foundRequests } from "./found.js";
import { FOUND, pickRequest, state, watch } from "./state.js";

/** @typedef {{request: number, time: number, offset: number, bytes: number}} Point */

const FILES_AT_ONCE = 6, AXIS_PIXELS = 18, NEAR_PIXELS = 12, HALO_PIXELS = 2;

/** The files of the requests that the grid has found, with the most bytes first. */
function pointsByFile() {
  /** @type {Map<string, {path: string, points: Point[], bytes: number}>} */
  const files = new Map();

  for (const { request, parts } of foundRequests()) {
    for (const part of parts) {
      const path = data.origins.file[data.parts.origin[part]];
      const offset = data.parts.offset[part], bytes = data.parts.bytes[part];

      if (path === null || offset === null) continue;
      const file = entry(files, path, () => ({ path, points: [], bytes: 0 }));

      file.points.push({ request, time: data.requests.time_ns[request], offset, bytes });
      file.bytes += bytes * weightOf(request);
    }
  }
  return [...files.values()].sort((a, b) => b.bytes - a.bytes);
}

/** @param {Point} point @returns {import("./dom.js").Tip} */
function describePoint({ request, time, offset, bytes }) {
  const latency = latencyOf(request);

  return {
    title: `${formatSize(bytes)} ${opOf(request)}`,
    clock: formatClock(time),
    rows: [["time", formatMoment(time)], ["offset", formatCount(offset)],
      ["latency", latency === null ? "unknown" : formatDuration(latency)]],
  };
}

/** @param {{path: string, points: Point[]}} file */
function offsetPlot({ path, points }) {
  const canvas = el("canvas"), name = el("span", "path", el("bdi", "", path));
  const low = points.reduce((least, point) => Math.min(least, point.offset), Infinity);
  const high = points.reduce((most, point) => Math.max(most, point.offset + point.bytes), 0);
  let width = 0, height = 0, stepped = -1;
  /** @param {number} offset */
  const yOf = (offset) => 3 + (height - AXIS_PIXELS - 6) * (high - offset) / (high - low || 1);
  /** @param {MouseEvent} event */
  const nearest = ({ offsetX, offsetY }) => {
    /** @param {Point} point */
    const distance = ({ time, offset, bytes }) => Math.hypot(across(time) * width - offsetX,
      Math.max(offsetY - yOf(offset), yOf(offset + bytes) - offsetY, 0));
    const point = points.reduce((a, b) => distance(b) < distance(a) ? b : a);

    return distance(point) < NEAR_PIXELS ? point : null;
  };
  /** @param {number} by */
  const step = (by) => () => {
    const shown = points.filter(({ time }) => Math.abs(across(time) - 0.5) <= 0.5)
      .sort((a, b) => a.time - b.time);
    const point = shown[stepped = Math.min(Math.max(stepped + by, 0), shown.length - 1)];
    const { left, top } = canvas.getBoundingClientRect();

    if (!point) return;
    pickRequest(point.request);
    showTip(describePoint(point), left + across(point.time) * width, top + yOf(point.offset));
  };

  name.title = path;
  canvas.tabIndex = 0;
  canvas.setAttribute("role", "application");
  canvas.setAttribute("aria-label", `Offsets in ${path} over time`);
  canvas.addEventListener("pointermove", (event) => {
    const point = nearest(event);

    if (point) showTip(describePoint(point), event.clientX, event.clientY);
    else hideTip();
  });
  canvas.addEventListener("click", (event) => {
    const point = nearest(event);

    if (!point) return;
    pickRequest(point.request);
    byId("detail").scrollIntoView({ block: "nearest" });
  });
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("blur", hideTip);
  onKeys(canvas, { ArrowLeft: step(-1), ArrowRight: step(1) });
  return {
    element: el("figure", "", el("figcaption", "", name,
      el("span", "muted", `${formatSize(low)} to ${formatSize(high)}`)), canvas),
    canvas,
    /** @param {number} wide @param {number} tall */
    paint(wide, tall) {
      const surface = prepare(canvas, wide, tall), dot = points.length > 500 ? 2 : 4;
      /** @param {Point} point @param {string} color @param {number} margin */
      const draw = ({ time, offset, bytes }, color, margin) => {
        const top = yOf(offset + bytes), reach = dot / 2 + margin;

        surface.pen.fillStyle = themeColor(color);
        surface.pen.fillRect(across(time) * width - reach, top - reach, 2 * reach,
          Math.max(yOf(offset) - top, dot) + 2 * margin);
      };
      const slow = points.filter(({ request }) =>
        data.kinds.latency[data.requests.kind[request]] >= state.threshold);

      ({ width, height } = surface);
      paintAxis(surface);
      // Halos go beneath every point, so that none hides an operation's colour.
      for (const point of slow) draw(point, "slow", HALO_PIXELS);
      for (const point of [...points, ...slow]) draw(point, opOf(point.request), 0);
    },
  };
}

export function startOffsets() {
  const more = byId("more-files");
  /** @type {ReturnType<typeof offsetPlot>[]} */
  let plots = [];
  let room = FILES_AT_ONCE;
  const paint = () => {
    const { clientWidth = 0, clientHeight = 0 } = plots[0]?.canvas ?? {};

    plots.forEach((plot) => plot.paint(clientWidth, clientHeight));
  };
  const redraw = () => {
    const files = pointsByFile();

    plots = files.slice(0, room).map(offsetPlot);
    byId("offsets").replaceChildren(...plots.length ? plots.map((plot) => plot.element)
      : [remark("None of the selected requests has a known file and offset.")]);
    more.hidden = files.length <= room;
    more.textContent = formatCounted(files.length - room, "more file");
    paint();
  };

  more.addEventListener("click", () => {
    room *= 2;
    redraw();
  });
  byId("offsets-legend").prepend(...legendOf(USED_OPS
    .filter((op) => op !== "flush").map((op) => [op, op])));
  byId("offsets-remark").textContent = data.slice_ns
    ? "Only the requests that the page holds are drawn, so slow and rare ones stand out." : "";
  watch(["view", "threshold", "theme", "width"], paint);
  watch(FOUND, redraw);
}
