/* Which stretch of time is drawn. */
import { timeAcross } from "./canvas.js";
import { data } from "./data.js";
import { byId } from "./dom.js";
import { state, update, watch } from "./state.js";

const SHORTEST_VIEW_NS = 10000;

/** The stretch, moved to lie within the run. @param {number} from @param {number} to */
export function viewOf(from, to) {
  const length = Math.min(Math.max(to - from, SHORTEST_VIEW_NS), data.to_ns - data.from_ns);
  const start = Math.min(Math.max((from + to - length) / 2, data.from_ns), data.to_ns - length);

  return { from: start, to: start + length };
}

/** @param {number} from @param {number} to */
function showSpan(from, to) {
  update({ view: viewOf(from, to) });
}

/** @param {number} factor @param {number} around the moment that stays in place */
export function zoom(factor, around) {
  const { from, to } = state.view;

  showSpan(around - (around - from) * factor, around + (to - around) * factor);
}

/** @param {number} fraction of the view */
export function pan(fraction) {
  showSpan(timeAcross(fraction), timeAcross(1 + fraction));
}

export function zoomToSelection() {
  const { from, to } = state.time ?? { from: data.from_ns, to: data.to_ns };

  showSpan(from - (to - from) / 20, to + (to - from) / 20);
}

export function zoomToAll() {
  showSpan(data.from_ns, data.to_ns);
}

export function startZoom() {
  const middle = () => state.time ? (state.time.from + state.time.to) / 2 : timeAcross(0.5);

  byId("zoom-in").addEventListener("click", () => zoom(0.5, middle()));
  byId("zoom-out").addEventListener("click", () => zoom(2, middle()));
  byId("zoom-selection").addEventListener("click", zoomToSelection);
  byId("zoom-all").addEventListener("click", zoomToAll);
  watch(["time"], () => byId("zoom-selection").toggleAttribute("disabled", !state.time));
}
