/* The keys that work everywhere. */
import { byId } from "./dom.js";
import { NO_SELECTION, state, update } from "./state.js";

/** A search, or a flame graph's zoom, goes alone if it has the focus. @param {Element} focused */
function backOut(focused) {
  if (focused.id === "search" && state.search) update({ search: "" });
  else if (focused.closest("#flame") && state.trail.length) update({ trail: [] });
  else update(NO_SELECTION);
}

export function startKeys() {
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  /** @param {string} selector */
  const find = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));
  /** @param {string} selector */
  const jump = (selector) => () => find(selector)?.focus();
  /** @param {string} selector */
  const press = (selector) => () => find(selector)?.click();
  /** @type {Record<string, (focused: Element) => void>} */
  const actions = {
    "?": () => help.showModal(),
    "/": jump("#search"),
    "t": jump('#lanes [tabindex="0"]'),
    "h": jump('#latency .bucket[tabindex="0"]'),
    "g": jump('#grid [tabindex="0"]'),
    "f": jump('#flame [tabindex="0"]'),
    "s": press("#slow button"),
    "+": press("#zoom-in"),
    "=": press("#zoom-in"),
    "-": press("#zoom-out"),
    "z": press("#zoom-selection"),
    "0": press("#zoom-all"),
    "Escape": backOut,
  };

  byId("keys").addEventListener("click", () => help.showModal());
  document.addEventListener("keydown", (event) => {
    const focused = event.target instanceof Element ? event.target : document.body;
    const typing = focused.matches("input") && event.key !== "Escape";

    if (typing || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key](focused);
  });
}
