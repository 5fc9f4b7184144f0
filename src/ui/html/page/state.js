/* What the user has chosen. Panels change it through `update`, and redraw when it does. */
import { data } from "./data.js";

/** @typedef {{from: number, to: number}} Span `to` is not a part of it */

/**
 * @typedef {object} State
 * @property {Span | null} time in ns
 * @property {Span | null} latency in buckets
 * @property {Span | null} size in buckets
 * @property {number | null} disk null for those that totals count
 * @property {string | null} op
 * @property {number} threshold the first latency bucket that is slow
 * @property {Span} view the stretch of time that is drawn
 * @property {number | null} request the one whose stack is shown
 * @property {string} theme
 * @property {number} width of the window
 */

/** @type {State} */
export const state = {
  time: null,
  latency: null,
  size: null,
  disk: null,
  op: null,
  threshold: 0,
  view: { from: data.from_ns, to: data.to_ns },
  request: null,
  theme: "light",
  width: 0,
};

export const NO_SELECTION = { time: null, latency: null, size: null, disk: null, op: null };

/** @type {(keyof State)[]} */
export const SELECTION = ["time", "latency", "size", "disk", "op"];

/** @type {{keys: (keyof State)[], redraw: () => void}[]} */
const watchers = [];

/** Draws now, and after each change. @param {(keyof State)[]} keys @param {() => void} redraw */
export function watch(keys, redraw) {
  watchers.push({ keys, redraw });
  redraw();
}

/** @param {Partial<State>} changes */
export function update(changes) {
  Object.assign(state, changes);
  for (const { keys, redraw } of watchers) {
    if (keys.some((key) => key in changes)) redraw();
  }
}

/** No span holds everything. @param {Span | null} span @param {number} value */
export function holds(span, value) {
  return !span || (value >= span.from && value < span.to);
}

/**
 * Widened to whole slices where only those can be counted exactly.
 * @param {number} a @param {number} b
 */
export function selectableSpan(a, b) {
  const step = data.slice_ns || 1, start = data.from_ns;
  const from = Math.min(Math.max(Math.min(a, b), start), data.to_ns - 1);
  const first = Math.floor((from - start) / step);
  const end = Math.max(Math.ceil((Math.max(a, b) - start) / step), first + 1);

  return { from: start + first * step, to: Math.min(start + end * step, data.to_ns) };
}

const SHORTEST_VIEW_NS = 10000;

/** Draws this stretch, moved to lie within the run. @param {number} from @param {number} to */
export function showSpan(from, to) {
  const length = Math.min(Math.max(to - from, SHORTEST_VIEW_NS), data.to_ns - data.from_ns);
  const start = Math.min(Math.max((from + to - length) / 2, data.from_ns), data.to_ns - length);

  update({ view: { from: start, to: start + length } });
}
