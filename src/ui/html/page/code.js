/* What to call frames and stacks, and their source text. */
import { data, upTo } from "./data.js";

/** @param {string} path */
function lastPart(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

/** @param {number} frame */
export function moduleName(frame) {
  return lastPart(data.frames.module[frame] ?? "");
}

/** "reader.c:12", or else the module's name. @param {number} frame */
export function framePlace(frame) {
  const source = data.frames.source[frame], line = data.frames.line[frame];

  return source ? lastPart(source) + (line ? `:${line}` : "") : moduleName(frame);
}

/** Null for native code. @param {number} frame */
export function languageOf(frame) {
  const language = data.frames.language[frame];

  return language === "native" ? null : language;
}

/** As text reports write it. An address already has its module's name. @param {number} frame */
function placedName(frame) {
  const name = data.frames.name[frame], place = framePlace(frame);

  if (data.frames.source[frame]) return `${name} ${place}`;
  return !place || name.startsWith(place) ? name : `${name} (${place})`;
}

/** The function and line to blame, and the frame that tells most beside. @param {number} origin */
export function siteName(origin) {
  const stack = data.origins.stack[origin], { name } = data.frames;
  const { site, via, caller } = stack === null ? {} : data.stacks[stack];

  if (site === undefined) return "unknown";
  return placedName(site) +
    (caller !== undefined ? ` from ${name[caller]}` : via !== undefined ? ` via ${name[via]}` : "");
}

/**
 * Whether each frame is only the machinery that runs the stack's Python, Java or JavaScript.
 * @param {import("./page_data.js").Stack} stack
 */
export function engineFrames({ frames, site }) {
  const isManaged = frames.some((frame) => data.frames.managed[frame]);

  return frames.map((frame) => isManaged && data.frames.engine[frame] > 0 && frame !== site);
}

const sourceLines = new Map(upTo(data.lines.length).map(
  (row) => [`${data.lines.line[row]}:${data.lines.source[row]}`, data.lines.text[row] ?? ""]));

/** @param {string | null} source @param {number | null} line */
export function sourceLine(source, line) {
  return sourceLines.get(`${line}:${source}`);
}
