/* The timeline: its lanes on one axis, and the choice of a stretch of time. */
import { across, paintAxis, prepare, timeAcross } from "./canvas.js";
import { HAS_CLOCK, formatClock, readClock } from "./clock.js";
import { data, withinRun } from "./data.js";
import { byId, el, hideTip, legendOf, remark, showTip } from "./dom.js";
import { onKeys, stepThrough } from "./focus.js";
import { laneGroups } from "./lanes.js";
import { SELECTION, selectableSpan, state, update, watch } from "./state.js";
import { pan, zoom, zoomToAll, zoomToSelection } from "./zoom.js";

/** @typedef {import("./series.js").Lane} TimelineLane */

const DRAG_PIXELS = 4, KEY_STEP = 0.01;

/** Where the keyboard is, and where its selection began. */
const caret = { time: data.from_ns, anchor: /** @type {number | null} */ (null) };
/** Where the pointer was pressed, while it is held. @type {{x: number, time: number} | null} */
let dragStart = null;

/** @param {string} id @param {import("./state.js").Span | null} span */
function placeBand(id, span) {
  const band = byId(id);

  band.hidden = !span;
  if (!span) return;
  band.style.left = `${100 * across(span.from)}%`;
  band.style.width = `${100 * (across(span.to) - across(span.from))}%`;
}

/** @param {TimelineLane} lane @param {number} time @param {number} down */
function tipAt(lane, time, down) {
  const pixel = (state.view.to - state.view.from) / 300;

  return { clock: formatClock(time, pixel), ...lane.describe(time, down) };
}

/** The date beside the axis, and the chosen time above it. */
function showClock() {
  const { date, zone } = readClock(state.view.from), { from, to } = state.time ?? state.view;

  byId("date").textContent = `${date} ${zone}`;
  byId("chosen-clock").textContent = state.time
    ? [from, to].map((time) => formatClock(time, (to - from) / 100)).join(" to ") : "";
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
  /** @param {MouseEvent} event */
  const follow = (event) => {
    const { time, down } = locate(event);

    placeBand("cursor", { from: time, to: time });
    if (dragStart) placeBand("band", selectableSpan(dragStart.time, time));
    showTip(tipAt(lane, time, down), event.clientX, event.clientY);
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    dragStart = locate(event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", follow);
  canvas.addEventListener("pointerup", (event) => {
    const { x, time, down } = locate(event), start = dragStart;

    if (!start) return;
    dragStart = null;
    caret.time = time;
    if (Math.abs(x - start.x) >= DRAG_PIXELS) update({ time: selectableSpan(start.time, time) });
    else if (lane.press) lane.press(time, down);
    else update({ time: null });
  });
  canvas.addEventListener("pointercancel", () => {
    dragStart = null;
    placeBand("band", state.time);
  });
  canvas.addEventListener("wheel", (event) => {
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);

    if (event.ctrlKey || event.metaKey) zoom(Math.exp(event.deltaY / 300), locate(event).time);
    else if (sideways) pan((event.deltaX || event.deltaY) / canvas.clientWidth);
    else return;
    event.preventDefault();
    follow(event);
  }, { passive: false });
}

/** @param {HTMLCanvasElement} canvas @param {TimelineLane} lane */
function followKeys(canvas, lane) {
  const showCaret = () => {
    const { left, width, bottom } = canvas.getBoundingClientRect();

    caret.time = withinRun(timeAcross(Math.min(Math.max(across(caret.time), 0), 0.9999)));
    placeBand("cursor", { from: caret.time, to: caret.time });
    showTip(tipAt(lane, caret.time, -1), left + across(caret.time) * width, bottom - 8);
  };
  /** @param {number} by in views @returns {(event: KeyboardEvent) => void} */
  const move = (by) => (event) => {
    const anchor = event.shiftKey ? caret.anchor ?? caret.time : null;

    caret.time = withinRun(timeAcross(across(caret.time) + by));
    if (across(caret.time) < 0 || across(caret.time) >= 1) pan(across(caret.time) - 0.5);
    if (anchor !== null) update({ time: selectableSpan(anchor, caret.time) });
    caret.anchor = anchor;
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
    "0": andShow(zoomToAll),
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
  const legend = el("span", "legend", ...legendOf(lane.legend));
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
  const groups = laneGroups().map(({ title, lanes, open, remarks, followsSelection }) => {
    const rows = lanes.map(laneRow), summary = el("summary", "", title);
    const element = el("details", "", summary, ...rows.map((row) => row.element),
      ...remarks.map(remark));
    const paint = (width = axis.clientWidth) => {
      if (element.open) rows.forEach((row) => row.paint(width));
    };

    summary.hidden = !title;
    element.open = open;
    summary.addEventListener("click", () => requestAnimationFrame(() => paint()));
    return { element, paint, followsSelection };
  });

  byId("axis").append(axis);
  byId("axis").classList.toggle("with-clock", HAS_CLOCK);
  if (HAS_CLOCK) watch(["time", "view"], showClock);
  holder.append(...groups.map((group) => group.element));
  holder.querySelector("canvas")?.setAttribute("tabindex", "0");
  stepThrough(holder, "canvas");
  watch(["view", "theme", "width"], () => {
    const surface = prepare(axis);

    paintAxis(surface, HAS_CLOCK);
    groups.forEach((group) => group.paint(surface.width));
  });
  watch([...SELECTION, "threshold"], () =>
    groups.forEach((group) => group.followsSelection && group.paint()));
  // Whatever sets or clears the time ends a choice that was under way.
  watch(["time"], () => caret.anchor = dragStart = null);
  watch(["view"], () => placeBand("cursor", null));
  watch(["time", "view", "request"], () => {
    const time = state.request === null ? null : withinRun(data.requests.time_ns[state.request]);

    placeBand("band", state.time);
    placeBand("pin", time === null ? null : { from: time, to: time });
  });
}
