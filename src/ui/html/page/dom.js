/* Building elements, and the tooltip. Strings only ever become text nodes. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 */
export function el(tag, className = "", ...children) {
  const element = document.createElement(tag);

  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);

  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} className @param {() => void} press @param {(Node | string)[]} children */
export function button(className, press, ...children) {
  const element = el("button", className, ...children);

  element.addEventListener("click", press);
  return element;
}

/** So that a long C++ name wraps after a "::". @param {string} text */
export function breakAtScopes(text) {
  return text.split(/(?<=::)/).flatMap((part, at) => at ? [el("wbr"), part] : [part]);
}

/** A line of small print. @param {string} text */
export function remark(text) {
  return el("p", "remark", text);
}

/** @param {string} color the name of a colour in theme.css */
export function swatch(color, className = "swatch") {
  const element = el("i", className);

  element.style.background = `var(--${color})`;
  return element;
}

/** @param {[name: string, color: string][]} entries */
export function legendOf(entries) {
  return entries.map(([name, color]) => el("span", "", swatch(color), name));
}

/** @param {[string, string | null][]} facts those that are null are left out */
export function factList(facts) {
  return el("dl", "", ...facts.flatMap(([name, value]) =>
    value === null ? [] : [el("dt", "", name), el("dd", "", value)]));
}

/**
 * Buttons of which one is pressed.
 * @param {HTMLElement} holder @param {string[]} names @param {string} chosen
 * @param {(name: string) => void} choose
 */
export function showChoices(holder, names, chosen, choose) {
  if (!holder.childElementCount) {
    holder.append(...names.map((name) => button("", () => choose(name), name)));
  }
  names.forEach((name, i) => holder.children[i].setAttribute("aria-pressed", `${name === chosen}`));
}

/**
 * @typedef {object} Tip
 * @property {string} title
 * @property {string} [clock] the wall-clock time that it is about
 * @property {[name: string, value: string, color?: string][]} rows
 */

/** @param {Tip} tip @param {number} x @param {number} y in the window */
export function showTip(tip, x, y) {
  const box = byId("tip"), gap = 14;

  box.replaceChildren(el("strong", "", tip.title), tip.clock ? el("time", "muted", tip.clock) : "",
    ...tip.rows.map(([name, value, color]) =>
      el("div", "", el("span", "", color ? swatch(color) : "", name), el("span", "", value))));
  box.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = box;
  const fits = x + gap + width < document.documentElement.clientWidth;

  box.style.left = `${Math.max(fits ? x + gap : x - gap - width, 0)}px`;
  box.style.top = `${Math.max(y + gap + height < innerHeight ? y + gap : y - gap - height, 0)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}

/** For the pointer and the keyboard. @param {HTMLElement} element @param {() => Tip} describe */
export function attachTip(element, describe) {
  element.addEventListener("pointermove", (event) =>
    showTip(describe(), event.clientX, event.clientY));
  element.addEventListener("focus", () => {
    const { left, bottom } = element.getBoundingClientRect();

    if (element.matches(":focus-visible")) showTip(describe(), left, bottom - 8);
  });
  element.addEventListener("pointerleave", hideTip);
  element.addEventListener("blur", hideTip);
}
