/* The timeline: its lanes on one axis, zooming, and the choice of a stretch of time. */
import { across, paintAxis, prepare, timeAcross } from "./canvas.js";
import { data, withinRun } from "./data.js";
import { byId, el, hideTip, onKeys, remark, showTip, stepThrough, swatch } from "./dom.js";
import { laneGroups } from "./lanes.js";
import { SELECTION, selectableSpan, showSpan, state, update, watch } from "./state.js";

/** @typedef {import("./series.js").Lane} TimelineLane */

const DRAG_PIXELS = 4, KEY_STEP = 0.01;

/** Where the keyboard is, and where its selection began. */
const caret = { time: data.from_ns, anchor: /** @type {number | null} */ (null) };

/** @param {string} id @param {import("./state.js").Span | null} span */
function placeBand(id, span) {
  const band = byId(id);

  band.hidden = !span;
  if (!span) return;
  band.style.left = `${100 * across(span.from)}%`;
  band.style.width = `${100 * (across(span.to) - across(span.from))}%`;
}

/** @param {number} factor @param {number} around the moment that stays in place */
function zoom(factor, around) {
  const { from, to } = state.view;

  showSpan(around - (around - from) * factor, around + (to - around) * factor);
}

/** @param {number} fraction of the view */
function pan(fraction) {
  showSpan(timeAcross(fraction), timeAcross(1 + fraction));
}

function zoomToSelection() {
  const { from, to } = state.time ?? { from: data.from_ns, to: data.to_ns };

  showSpan(from - (to - from) / 20, to + (to - from) / 20);
}

/** @param {HTMLCanvasElement} canvas @param {TimelineLane} lane */
function followPointer(canvas, lane) {
  /** @param {MouseEvent} event */
  const locate = (event) => {
    const box = canvas.getBoundingClientRect();
    const fraction = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 0.9999);

    return {
      x: event.clientX,
      time: timeAcross(fraction),
      down: Math.max((event.clientY - box.top) / box.height, 0),
    };
  };
  /** @type {ReturnType<typeof locate> | null} */
  let start = null;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    start = locate(event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const { time, down } = locate(event);

    placeBand("cursor", { from: time, to: time });
    if (start) placeBand("band", selectableSpan(start.time, time));
    showTip(lane.describe(time, down), event.clientX, event.clientY);
  });
  canvas.addEventListener("pointerup", (event) => {
    const { x, time, down } = locate(event);

    if (!start) return;
    caret.time = time;
    if (Math.abs(x - start.x) >= DRAG_PIXELS) update({ time: selectableSpan(start.time, time) });
    else if (lane.press) lane.press(time, down);
    else update({ time: null });
    start = null;
  });
  canvas.addEventListener("pointercancel", () => {
    start = null;
    placeBand("band", state.time);
  });
  canvas.addEventListener("wheel", (event) => {
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);

    if (event.ctrlKey || event.metaKey) zoom(Math.exp(event.deltaY / 300), locate(event).time);
    else if (sideways) pan((event.deltaX || event.deltaY) / canvas.clientWidth);
    else return;
    event.preventDefault();
  }, { passive: false });
}

/** @param {HTMLCanvasElement} canvas @param {TimelineLane} lane */
function followKeys(canvas, lane) {
  const showCaret = () => {
    const { left, width, bottom } = canvas.getBoundingClientRect();

    caret.time = withinRun(timeAcross(Math.min(Math.max(across(caret.time), 0), 0.9999)));
    placeBand("cursor", { from: caret.time, to: caret.time });
    showTip(lane.describe(caret.time, -1), left + across(caret.time) * width, bottom - 8);
  };
  /** @param {number} by in views @returns {(event: KeyboardEvent) => void} */
  const move = (by) => (event) => {
    caret.anchor = event.shiftKey ? caret.anchor ?? caret.time : null;
    caret.time = withinRun(timeAcross(across(caret.time) + by));
    if (across(caret.time) < 0 || across(caret.time) >= 1) pan(across(caret.time) - 0.5);
    if (caret.anchor !== null) update({ time: selectableSpan(caret.anchor, caret.time) });
    showCaret();
  };
  /** @param {() => void} action */
  const andShow = (action) => () => {
    action();
    showCaret();
  };

  onKeys(canvas, {
    "ArrowLeft": move(-KEY_STEP),
    "ArrowRight": move(KEY_STEP),
    "PageUp": move(-10 * KEY_STEP),
    "PageDown": move(10 * KEY_STEP),
    "Home": move(-Infinity),
    "End": move(Infinity),
    "+": andShow(() => zoom(0.5, caret.time)),
    "=": andShow(() => zoom(0.5, caret.time)),
    "-": andShow(() => zoom(2, caret.time)),
    "z": andShow(zoomToSelection),
    "0": andShow(() => showSpan(data.from_ns, data.to_ns)),
    "Enter": andShow(() => lane.press?.(caret.time, -1)),
  });
  canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && showCaret());
  for (const leaving of ["blur", "pointerleave"]) {
    canvas.addEventListener(leaving, () => {
      hideTip();
      placeBand("cursor", null);
    });
  }
}

/** @param {TimelineLane} lane */
function laneRow(lane) {
  const canvas = el("canvas"), scale = el("span", "scale"), label = el("span", "name", lane.label);
  const legend = el("span", "legend",
    ...lane.legend.map(([name, color]) => el("span", "", swatch(color), name)));
  const element = el("div", "lane", el("div", "label", label, legend, scale), canvas);

  label.title = lane.label;
  element.style.height = `${lane.height + 1}px`;
  canvas.tabIndex = -1;
  canvas.setAttribute("role", "application");
  canvas.setAttribute("aria-label", `${lane.label} over time`);
  followPointer(canvas, lane);
  followKeys(canvas, lane);
  return {
    element,
    /** @param {number} width */
    paint(width) {
      const text = lane.paint(prepare(canvas, width, lane.height));

      scale.replaceChildren(...text.split("\n").map((line) => el("span", "", line)));
    },
  };
}

export function startTimeline() {
  const holder = byId("lanes"), axis = el("canvas");
  const groups = laneGroups().map(({ title, lanes, open, remarks }) => {
    const rows = lanes.map(laneRow), summary = el("summary", "", title);
    const element = el("details", "", summary, ...rows.map((row) => row.element),
      ...remarks.map(remark));
    const paint = (width = axis.clientWidth) => {
      if (element.open) rows.forEach((row) => row.paint(width));
    };

    summary.hidden = !title;
    element.open = open;
    summary.addEventListener("click", () => requestAnimationFrame(() => paint()));
    return { element, paint };
  });
  const middle = () => state.time ? (state.time.from + state.time.to) / 2 : timeAcross(0.5);

  byId("axis").append(axis);
  holder.append(...groups.map((group) => group.element));
  holder.querySelector("canvas")?.setAttribute("tabindex", "0");
  stepThrough(holder, "canvas");
  byId("zoom-in").addEventListener("click", () => zoom(0.5, middle()));
  byId("zoom-out").addEventListener("click", () => zoom(2, middle()));
  byId("zoom-selection").addEventListener("click", zoomToSelection);
  byId("zoom-all").addEventListener("click", () => showSpan(data.from_ns, data.to_ns));
  watch(["view", "theme", "width"], () => {
    const surface = prepare(axis);

    paintAxis(surface);
    groups.forEach((group) => group.paint(surface.width));
  });
  watch([...SELECTION, "threshold"], () => groups[0].paint());
  watch(["time", "view", "request"], () => {
    const time = state.request === null ? null : withinRun(data.requests.time_ns[state.request]);

    placeBand("band", state.time);
    placeBand("pin", time === null ? null : { from: time, to: time });
    byId("zoom-selection").toggleAttribute("disabled", !state.time);
  });
}
