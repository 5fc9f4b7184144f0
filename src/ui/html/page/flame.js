/* Flame graphs, with the outermost frame at the top. */
import { framePlace, languageOf } from "./code.js";
import { TOPIC, data, entry, sum } from "./data.js";
import { attachTip, button, byId, el, remark, showChoices } from "./dom.js";
import { moveFocus, onKeys } from "./focus.js";
import { formatShare } from "./format.js";
import { flameMetrics } from "./profiles.js";
import { FOUND, state, update, watch } from "./state.js";

/** @typedef {import("./profiles.js").Path} Path */

/** Narrower boxes are left out until a zoom widens them. */
const LEAST_SHARE = 0.004, LEAST_NAMED_SHARE = 0.02, HUES = 4;

/** @param {Path} path @param {number} depth @returns {number | undefined} */
function frameAt({ roots, frames }, depth) {
  return frames[frames.length - 1 - (depth - roots.length)];
}

/**
 * The paths that go on at this depth, by name, heaviest first.
 * @param {Path[]} paths @param {number} depth
 */
function branchesOf(paths, depth) {
  /** @type {Map<string, {name: string, paths: Path[], weight: number}>} */
  const branches = new Map();

  for (const path of paths) {
    const name = path.roots[depth] ?? data.frames.name[frameAt(path, depth) ?? -1];

    if (name === undefined || !path.weight) continue;
    const branch = entry(branches, name, () => ({ name, paths: [], weight: 0 }));

    branch.paths.push(path);
    branch.weight += path.weight;
  }
  return [...branches.values()].sort((a, b) => b.weight - a.weight);
}

/**
 * The lines of a function that its weight comes from.
 * @param {Path[]} paths @param {number} depth
 */
function placesOf(paths, depth) {
  /** @type {Map<string, number>} */
  const places = new Map();

  for (const path of paths) {
    const frame = frameAt(path, depth), place = frame === undefined ? "" : framePlace(frame);

    if (place) places.set(place, (places.get(place) ?? 0) + path.weight);
  }
  return [...places].sort((a, b) => b[1] - a[1]).slice(0, 5);
}

/** As much of the user's zoom as the paths still hold. @param {Path[]} paths */
function heldTrail(paths) {
  const end = state.trail.findIndex((name, depth) => {
    paths = branchesOf(paths, depth).find((branch) => branch.name === name)?.paths ?? [];
    return !paths.length;
  });

  return end < 0 ? state.trail : state.trail.slice(0, end);
}

/** @param {import("./profiles.js").Profile} profile */
function drawFlame({ paths: all, format, remarks }) {
  const holder = byId("flame"), total = sum(all.map((path) => path.weight));
  const zoomed = heldTrail(all);
  let widest = total;
  /**
   * @param {{name: string, paths: Path[], weight: number}} branch @param {string[]} trail
   * @param {number} parentWeight
   * @returns {HTMLElement}
   */
  const drawBranch = ({ name, paths, weight }, trail, parentWeight) => {
    const depth = trail.length, isZoomed = depth <= zoomed.length;
    const hue = sum([...name].map((letter) => letter.charCodeAt(0))) % HUES;
    const frame = frameAt(paths[0], depth - 1);
    const language = frame === undefined ? null : languageOf(frame);
    const box = button(frame === undefined ? "box" : `box ${language ?? `hue${hue}`}`, () => {
      update({ trail });
      moveFocus(holder, holder.querySelectorAll(".box")[depth]);
    }, name);
    const branches = branchesOf(paths, depth);

    if (isZoomed) widest = weight;
    const shown = branches.filter((branch) => depth < zoomed.length
      ? branch.name === zoomed[depth] : branch.weight >= LEAST_SHARE * widest);
    const node = el("div", "node", box, el("div", "children",
      ...shown.map((branch) => drawBranch(branch, [...trail, branch.name], weight))));

    node.style.width = `${isZoomed ? 100 : 100 * weight / parentWeight}%`;
    box.classList.toggle("narrow", weight < LEAST_NAMED_SHARE * widest);
    box.tabIndex = depth ? -1 : 0;
    attachTip(box, () => ({
      title: language ? `${name} (${language})` : name,
      rows: [[state.metric, `${format(weight)}, ${formatShare(weight, total)}`],
        ...placesOf(paths, depth - 1).map(([place, part]) =>
          /** @type {[string, string]} */ ([place, format(part)]))],
    }));
    return node;
  };

  holder.replaceChildren(total
    ? drawBranch({ name: `all: ${format(total)}`, paths: all, weight: total }, [], total)
    : remark("Nothing of this kind is selected, or none was recorded."));
  byId("flame-chip").hidden = !zoomed.length;
  byId("flame-chip").textContent = zoomed.length ? `zoomed to ${zoomed.at(-1)}` : "";
  byId("flame-remark").textContent = remarks.join(" ").trim();
}

export function startFlame() {
  const holder = byId("flame"), metrics = flameMetrics();
  const names = [...metrics.keys()];
  const redraw = () => {
    showChoices(byId("metrics"), names, state.metric, (metric) => update({ metric, trail: [] }));
    const profile = metrics.get(state.metric)?.();

    if (profile) drawFlame(profile);
  };
  /** @param {(node: Element) => Element | null | undefined} next */
  const go = (next) => () => {
    const node = document.activeElement?.closest(".node");

    if (node) moveFocus(holder, next(node)?.firstElementChild);
  };

  onKeys(holder, {
    ArrowLeft: go((node) => node.previousElementSibling),
    ArrowRight: go((node) => node.nextElementSibling),
    ArrowUp: go((node) => node.parentElement?.closest(".node")),
    ArrowDown: go((node) => node.querySelector(".node")),
  });
  byId("flame-chip").addEventListener("click", () => update({ trail: [] }));
  const leadsWithCpu = data.samples.length && (TOPIC !== "requests" || !data.requests.length);

  update({ metric: names[leadsWithCpu ? names.findIndex((name) => name.startsWith("CPU")) : 0] });
  watch([...FOUND, "metric", "trail"], redraw);
}
