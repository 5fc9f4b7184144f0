/* What the plots against time share: sharp canvases, the theme's colours, and the time axis. */
import { formatClock } from "./clock.js";
import { data, entry } from "./data.js";
import { formatMoment, roundUp } from "./format.js";
import { state } from "./state.js";

const AXIS_ROW_PIXELS = 12;

/**
 * @typedef {object} Surface
 * @property {CanvasRenderingContext2D} pen
 * @property {number} width
 * @property {number} height
 */

/** Asking for a style makes the browser work out every pending one. @type {Map<string, string>} */
const themeColors = new Map();

/** @param {string} name */
export function themeColor(name) {
  return entry(themeColors, `${state.theme} ${name}`,
    () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
}

/**
 * Clears a canvas, whose units become CSS pixels.
 * @param {HTMLCanvasElement} canvas @returns {Surface}
 */
export function prepare(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");

  if (!pen) throw new Error("this browser cannot draw on a canvas");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${themeColor("sans")}`;
  return { pen, width, height };
}

/** How far across the view a moment lies, from 0 to 1. @param {number} time */
export function across(time) {
  return (time - state.view.from) / (state.view.to - state.view.from);
}

/** @param {number} fraction */
export function timeAcross(fraction) {
  return state.view.from + fraction * (state.view.to - state.view.from);
}

/**
 * Cuts the view into columns that are whole steps long and at least `pixels` wide.
 * @param {number} step in ns @param {number} pixels @param {number} width
 */
export function columnsOf(step, pixels, width) {
  const wanted = (state.view.to - state.view.from) * pixels / Math.max(width, pixels);
  const length = step * Math.max(Math.ceil(wanted / step), 1);
  const start = data.from_ns + Math.floor((state.view.from - data.from_ns) / length) * length;
  /** @param {number} column */
  const span = (column) =>
    ({ from: start + column * length, to: Math.min(start + (column + 1) * length, data.to_ns) });

  return {
    count: Math.ceil((state.view.to - start) / length),
    /** @param {number} time */
    at: (time) => Math.floor((time - start) / length),
    span,
    /** Those of a track that fall in it. @template T @param {T[]} track @param {number} column */
    values(track, column) {
      const { from, to } = span(column);

      return track.slice(Math.round((from - data.from_ns) / step),
        Math.ceil((to - data.from_ns) / step));
    },
    /** Its left edge and width, in whole pixels. @param {number} column */
    pixels(column) {
      const { from, to } = span(column);
      const left = Math.round(Math.max(across(from), 0) * width);

      return [left, Math.max(Math.round(Math.min(across(to), 1) * width) - left, 1)];
    },
  };
}

/**
 * Draws ticks and their times along the bottom edge.
 * @param {Surface} surface @param {boolean} withClock in a row above
 */
export function paintAxis({ pen, width, height }, withClock = false) {
  const length = state.view.to - state.view.from;
  const pixels = withClock ? pen.measureText(formatClock(0, length / 100)).width + 10 : 70;
  const step = roundUp(length * pixels / Math.max(width, pixels));

  pen.fillStyle = themeColor("muted");
  for (let time = Math.ceil(state.view.from / step) * step; time < state.view.to; time += step) {
    const x = Math.round(across(time) * width);
    const texts = [formatMoment(time, step), ...withClock ? [formatClock(time, step / 10)] : []];

    if (texts.some((text) => x + 4 + pen.measureText(text).width >= width)) break;
    pen.fillRect(x, height, 1, -AXIS_ROW_PIXELS * texts.length);
    texts.forEach((text, row) => pen.fillText(text, x + 4, height - 3 - AXIS_ROW_PIXELS * row));
  }
}
