/* What the user has chosen. Panels change it through `update`, and redraw when it does. */
import { data } from "./data.js";
import { hideTip } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { powerOfTen } from "./format.js";

/** @typedef {{from: number, to: number}} Span `to` is not a part of it */

/**
 * @typedef {object} State
 * @property {Span | null} time in ns
 * @property {Span | null} latency in buckets
 * @property {Span | null} size in buckets
 * @property {number | null} disk null for those that totals count
 * @property {string | null} op
 * @property {boolean} failed whether only failed requests are selected
 * @property {string} search
 * @property {Record<string, string>} within the groups that were opened, by their groupings
 * @property {string | null} grouping null for single requests
 * @property {{column: number, descending: boolean}} sort
 * @property {string} metric of the flame graph
 * @property {string[]} trail the names from its root down to the box that fills the width
 * @property {number} threshold the first latency bucket that is slow
 * @property {Span} view the stretch of time that is drawn
 * @property {number | null} request the one whose stack is shown
 * @property {number | null} picked that one, if the user chose it
 * @property {string} theme
 * @property {string | null} chosenTheme null follows the system
 * @property {number} width of the window
 */

export const NO_SELECTION = {
  time: null, latency: null, size: null, disk: null, op: null, failed: false,
  search: "", within: {}, trail: [],
};
export const FIRST_SORT = { column: 0, descending: true };

/** @type {State} */
export const state = {
  ...NO_SELECTION,
  grouping: null,
  sort: FIRST_SORT,
  metric: "",
  threshold: 0,
  view: { from: data.from_ns, to: data.to_ns },
  request: null,
  picked: null,
  theme: "light",
  chosenTheme: null,
  width: 0,
};

/** What every count follows. @type {(keyof State)[]} */
export const SELECTION = ["time", "latency", "size", "disk", "op", "failed"];
/** With what only the panels that know origins follow. @type {(keyof State)[]} */
export const FOUND = [...SELECTION, "search", "within"];

/** @typedef {(changes: Partial<State>) => void} Redraw */

/** @type {{keys: (keyof State)[], redraw: Redraw}[]} */
const watchers = [];

/** Draws now, and after each change. @param {(keyof State)[]} keys @param {Redraw} redraw */
export function watch(keys, redraw) {
  watchers.push({ keys, redraw });
  redraw({});
}

let updating = false;

/** @param {Partial<State>} changes */
export function update(changes) {
  const redrawAll = () => {
    for (const { keys, redraw } of watchers) {
      if (keys.some((key) => key in changes)) redraw(changes);
    }
  };

  Object.assign(state, changes);
  if (updating) return redrawAll();
  hideTip();
  updating = true;
  try {
    keepingFocus(redrawAll);
  } finally {
    updating = false;
  }
}

/** @param {number} request */
export function pickRequest(request) {
  if (request !== state.request) update({ request, picked: request });
}

/** No span holds everything. @param {Span | null} span @param {number} value */
export function holds(span, value) {
  return !span || (value >= span.from && value < span.to);
}

/**
 * Widened to whole steps; or to whole slices, where only those can be counted exactly.
 * @param {number} a @param {number} b @param {number} [step] by default, about a pixel or less
 */
export function selectableSpan(a, b, step = powerOfTen((state.view.to - state.view.from) / 300)) {
  const [start, length] = data.slice_ns ? [data.from_ns, data.slice_ns] : [0, step];
  const [low, high] = [Math.min(a, b), Math.max(a, b)].map(Math.round);
  const from = Math.min(Math.max(low, data.from_ns), data.to_ns - 1);
  const first = Math.floor((from - start) / length);
  const end = Math.max(Math.ceil((high - start) / length), first + 1);

  return {
    from: Math.max(start + first * length, data.from_ns),
    to: Math.min(start + end * length, data.to_ns),
  };
}
