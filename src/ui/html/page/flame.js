/* Flame graphs, outermost frame at the top, by I/O bytes, I/O time, I/O wait and CPU samples. */
import { data, entry, framePlace, sum } from "./data.js";
import { attachTip, button, byId, el, moveFocus, onKeys, remark, showChoices } from "./dom.js";
import { formatCount, formatDuration, formatShare, formatSize } from "./format.js";
import { NOT_FITTED } from "./rows.js";
import { selectedShares, selectedWindows } from "./selection.js";
import { SELECTION, watch } from "./state.js";

/**
 * @typedef {object} Path
 * @property {string[]} roots names that come before the frames
 * @property {number[]} frames innermost first
 * @property {number} weight
 */
/** @typedef {{paths: Path[], format: (weight: number) => string, remarks: string[]}} Profile */

/** Narrower boxes are left out until a zoom widens them. */
const LEAST_SHARE = 0.004, LEAST_NAMED_SHARE = 0.02, HUES = 4;

/** The metric, and the names from the root down to the box that fills the width. */
const flame = { metric: "I/O bytes", trail: /** @type {string[]} */ ([]) };

/**
 * @param {string[]} roots @param {number | null} stack @param {number} weight
 * @returns {Path}
 */
function pathOf(roots, stack, weight, without = "no stack") {
  return stack === null ? { roots: [...roots, `(${without})`], frames: [], weight }
    : { roots, frames: data.stacks[stack].frames, weight };
}

/** @param {"bytes" | "latency_ns"} weight @param {Profile["format"]} format @returns {Profile} */
function requestProfile(weight, format) {
  const { shares, caveat } = selectedShares(), { process, stack, cause } = data.origins;
  /** @type {Map<number | null, Path>} */
  const paths = new Map();

  for (const { origin, [weight]: amount } of shares) {
    entry(paths, origin, () => origin === null ? { roots: [NOT_FITTED], frames: [], weight: 0 }
      : pathOf([process[origin] ?? "unknown"], stack[origin], 0, `${cause[origin]}, no stack`))
      .weight += amount;
  }
  return { paths: [...paths.values()], format, remarks: [caveat] };
}

/**
 * @param {typeof data.waits | typeof data.samples} table @param {Profile["format"]} format
 * @param {(row: number) => string[] | null} rootsOf null leaves the row out
 * @returns {Profile}
 */
function windowedProfile(table, format, rootsOf) {
  const { rows, caveat } = selectedWindows(table);
  const paths = rows.flatMap((row) => {
    const roots = rootsOf(row), weight = table.weight[row];

    if (!roots) return [];
    return table.joined[row] ? { roots: [NOT_FITTED], frames: [], weight }
      : pathOf(roots, table.stack[row], weight);
  });

  return { paths, format, remarks: [caveat, ...table.remarks] };
}

/** Samples of different events are never added. @returns {Map<string, () => Profile>} */
function flameMetrics() {
  const events = data.samples.length ? [...new Set(data.samples.event)] : [null];

  return new Map([
    ["I/O bytes", () => requestProfile("bytes", formatSize)],
    ["I/O time", () => requestProfile("latency_ns", formatDuration)],
    ["I/O wait", () => windowedProfile(data.waits, formatDuration,
      (row) => [data.waits.process[row] ?? "unknown"])],
    ...events.map((event) => /** @type {[string, () => Profile]} */ ([
      events.length > 1 ? `CPU: ${event}` : "CPU",
      () => windowedProfile(data.samples, (count) => `${formatCount(count)} samples`,
        (row) => data.samples.event[row] === event ? [] : null),
    ])),
  ]);
}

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

/** @param {Profile} profile */
function drawFlame({ paths: all, format, remarks }) {
  const holder = byId("flame"), total = sum(all.map((path) => path.weight));
  let widest = total;
  /**
   * @param {{name: string, paths: Path[], weight: number}} branch @param {string[]} trail
   * @param {number} parentWeight
   * @returns {HTMLElement}
   */
  const drawBranch = ({ name, paths, weight }, trail, parentWeight) => {
    const depth = trail.length, isZoomed = depth <= flame.trail.length;
    const hue = sum([...name].map((letter) => letter.charCodeAt(0))) % HUES;
    const isCode = frameAt(paths[0], depth - 1) !== undefined;
    const box = button(isCode ? `box hue${hue}` : "box", () => {
      flame.trail = trail;
      drawFlame({ paths: all, format, remarks });
      moveFocus(holder, holder.querySelectorAll(".box")[depth]);
    }, name);
    const branches = branchesOf(paths, depth);
    const followed = branches.filter((branch) => branch.name === flame.trail[depth]);

    if (isZoomed) widest = weight;
    if (isZoomed && !followed.length) flame.trail = trail;
    const shown = depth < flame.trail.length ? followed
      : branches.filter((branch) => branch.weight >= LEAST_SHARE * widest);
    const node = el("div", "node", box, el("div", "children",
      ...shown.map((branch) => drawBranch(branch, [...trail, branch.name], weight))));

    node.style.width = `${isZoomed ? 100 : 100 * weight / parentWeight}%`;
    box.classList.toggle("narrow", weight < LEAST_NAMED_SHARE * widest);
    box.tabIndex = depth ? -1 : 0;
    attachTip(box, () => ({
      title: name,
      rows: [[flame.metric, `${format(weight)}, ${formatShare(weight, total)}`],
        ...placesOf(paths, depth - 1).map(([place, part]) =>
          /** @type {[string, string]} */ ([place, format(part)]))],
    }));
    return node;
  };

  holder.replaceChildren(total
    ? drawBranch({ name: `all: ${format(total)}`, paths: all, weight: total }, [], total)
    : remark("Nothing of this kind is selected, or none was recorded."));
  byId("flame-remark").textContent = remarks.join(" ").trim();
}

export function startFlame() {
  const holder = byId("flame"), metrics = flameMetrics();
  const redraw = () => {
    showChoices(byId("metrics"), [...metrics.keys()], flame.metric, (metric) => {
      flame.metric = metric;
      redraw();
    });
    const profile = metrics.get(flame.metric)?.();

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
  if (!data.requests.length) flame.metric = [...metrics.keys()][data.samples.length ? 3 : 2];
  watch(SELECTION, redraw);
}
