/* Keys within a panel, and the focus. */

/**
 * Each action takes the place of what its key would do.
 * @param {HTMLElement} element @param {Record<string, (event: KeyboardEvent) => void>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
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

/** @param {Element} element */
function canHaveFocus(element) {
  return element.isConnected && !element.matches(":disabled") && !element.closest("[hidden]");
}

/**
 * If a redrawing takes away what had the focus, the nearest thing that is left gets it.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const focused = document.activeElement, holders = [];

  for (let at = focused?.parentElement; at; at = at.parentElement) holders.push(at);
  redraw();
  if (!focused || canHaveFocus(focused)) return;
  for (const holder of holders) {
    const next = [...holder.querySelectorAll('[tabindex="0"]'),
      ...holder.querySelectorAll("select, input, button")].find(canHaveFocus);

    if (next instanceof HTMLElement) return next.focus({ preventScroll: true });
  }
}
