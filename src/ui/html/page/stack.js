/* A stack as a list of frames, one of which shows its source. */
import { data, framePlace, sourceLine, upTo } from "./data.js";
import { button, el, remark } from "./dom.js";
import { stepThrough } from "./focus.js";

const CONTEXT_LINES = 3;

/** @param {number} frame */
function sourceOf(frame) {
  const source = data.frames.source[frame], line = data.frames.line[frame];

  if (!source || !line) return [remark("This code has no line information.")];
  if (sourceLine(source, line) === undefined) {
    return [remark(`The result holds no text of ${source}.`)];
  }
  const lines = upTo(2 * CONTEXT_LINES + 1).map((i) => line - CONTEXT_LINES + i)
    .filter((number) => sourceLine(source, number) !== undefined)
    .map((number) => el("div", number === line ? "here" : "",
      el("span", "line", `${number}`), el("code", "", sourceLine(source, number) ?? "")));

  return [el("div", "source", ...lines)];
}

/** Pressing a frame shows its source beneath it. @param {number} number */
export function stackList(number, withSource = true) {
  const { frames, site, cut } = data.stacks[number];
  const list = el("div", "stack"), source = el("div");
  const items = frames.map((frame, at) => {
    const item = button("frame", () => show(at), el("span", "name", data.frames.name[frame]),
      el("span", "place", (data.frames.inlined[frame] ? "inlined, " : "") + framePlace(frame)));

    item.title = `${data.frames.name[frame]}\n` +
      (data.frames.source[frame] ?? data.frames.module[frame] ?? "");
    item.tabIndex = at ? -1 : 0;
    return item;
  });
  /** @param {number} at */
  const show = (at) => {
    items.forEach((item, i) => item.setAttribute("aria-expanded", `${i === at}`));
    source.replaceChildren(...sourceOf(frames[at]));
    items[at].after(source);
  };

  list.append(...items, cut ? remark(`The stack stops short: ${cut}.`) : "");
  if (withSource && site !== null) show(frames.indexOf(site));
  stepThrough(list, ".frame");
  return list;
}
