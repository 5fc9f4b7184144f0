/* A stack as a list of frames, one of which shows its source. */
import { engineFrames, framePlace, languageOf, moduleName, sourceLine } from "./code.js";
import { data, upTo } from "./data.js";
import { button, el, remark } from "./dom.js";
import { moveFocus, stepThrough } from "./focus.js";
import { formatCounted } from "./format.js";

const CONTEXT_LINES = 3;

/** @param {number} frame */
function sourceOf(frame) {
  const source = data.frames.source[frame], line = data.frames.line[frame];

  if (!source || !line) return [remark("This code has no line information.")];
  if (sourceLine(source, line) === undefined) {
    return [remark(`The result holds no text of ${source}.`)];
  }
  const numbers = upTo(2 * CONTEXT_LINES + 1).map((i) => line - CONTEXT_LINES + i)
    .filter((number) => sourceLine(source, number) !== undefined);
  const texts = numbers.map((number) => sourceLine(source, number) ?? "");
  const indent = Math.min(...texts.map((text) => text.search(/\S/)).filter((at) => at >= 0));
  const lines = numbers.map((number, i) => el("div", number === line ? "here" : "",
    el("span", "line", `${number}`), el("code", "", texts[i].slice(indent))));

  return [el("div", "source", ...lines)];
}

/** @param {number} frame @param {() => void} press */
function frameButton(frame, press) {
  const { name, long_name, inlined, source, module } = data.frames, language = languageOf(frame);
  const item = button(`frame ${language ?? ""}`, press, el("span", "name", name[frame]),
    el("span", source[frame] ? "place" : "place module",
      (inlined[frame] ? "inlined, " : "") + framePlace(frame)));

  item.title = [long_name[frame] ?? name[frame], source[frame] ?? module[frame], language]
    .filter(Boolean).join("\n");
  return item;
}

/**
 * Hides each run of an interpreter's own frames behind a line that brings it back.
 * @param {HTMLElement} list @param {HTMLElement[]} items
 * @param {import("./page_data.js").Stack} stack
 */
function foldEngine(list, items, stack) {
  const folded = [...engineFrames(stack), false];

  items.forEach((item, first) => {
    if (!folded[first] || folded[first - 1]) return;
    const run = items.slice(first, folded.indexOf(false, first));
    const fold = button("frame fold", () => {
      run.forEach((frame) => frame.hidden = false);
      fold.remove();
      moveFocus(list, item);
    }, `${formatCounted(run.length, "native frame")} of ${moduleName(stack.frames[first])}`);

    run.forEach((frame) => frame.hidden = true);
    item.before(fold);
  });
}

/** Pressing a frame shows its source beneath it. @param {number} number */
export function stackList(number, withSource = true) {
  const { frames, site, cut } = data.stacks[number];
  const list = el("div", "stack"), source = el("div");
  const items = frames.map((frame, at) => frameButton(frame, () => show(at)));
  /** @param {number} at */
  const show = (at) => {
    items.forEach((item, i) => item.setAttribute("aria-expanded", `${i === at}`));
    source.replaceChildren(...sourceOf(frames[at]));
    items[at].after(source);
  };

  list.append(...items, cut ? remark(`The stack stops short: ${cut}.`) : "");
  foldEngine(list, items, data.stacks[number]);
  list.querySelectorAll("button").forEach((item, at) => item.tabIndex = at ? -1 : 0);
  if (withSource && site !== undefined) show(frames.indexOf(site));
  stepThrough(list, ".frame");
  return list;
}
