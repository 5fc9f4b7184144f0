/* Building elements, the tooltip, and moving the focus. Strings only ever become text nodes. */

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

/** @typedef {{title: string, rows: [name: string, value: string, color?: string][]}} Tip */

/** @param {Tip} tip @param {number} x @param {number} y in the window */
export function showTip(tip, x, y) {
  const box = byId("tip"), gap = 14;

  box.replaceChildren(el("strong", "", tip.title), ...tip.rows.map(([name, value, color]) =>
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

/**
 * Each action takes the place of what its key would do.
 * @param {HTMLElement} element @param {Record<string, (event: KeyboardEvent) => void>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

/**
 * Makes `next` the one item of a holder that Tab stops at, and focuses it.
 * @param {HTMLElement} holder @param {Element | null | undefined} next
 */
export function moveFocus(holder, next) {
  if (!(next instanceof HTMLElement)) return;
  for (const item of holder.querySelectorAll('[tabindex="0"]:not([role="slider"])')) {
    item.setAttribute("tabindex", "-1");
  }
  next.tabIndex = 0;
  next.focus();
}

/**
 * Lets two keys step through the visible items of a holder.
 * @param {HTMLElement} holder @param {string} selector
 */
export function stepThrough(holder, selector, back = "ArrowUp", forth = "ArrowDown") {
  /** @param {number} by @returns {(event: KeyboardEvent) => void} */
  const step = (by) => (event) => {
    const items = [...holder.querySelectorAll(selector)]
      .filter((item) => !item.closest("details:not([open]), [hidden]"));
    const at = items.findIndex((item) => item === event.target);

    if (at >= 0) moveFocus(holder, items[at + by]);
  };

  onKeys(holder, { [back]: step(-1), [forth]: step(1) });
}
