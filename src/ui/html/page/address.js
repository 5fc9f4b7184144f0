/* Keeps the user's choices in the address's fragment, so that a view can be reloaded or sent. */
import { ADDRESS_FIELDS } from "./address_fields.js";
import { byId } from "./dom.js";
import { state, update, watch } from "./state.js";

/** Browsers refuse to change the address much more often than this. */
const ADDRESS_PAUSE_MS = 350;

/** @returns {[name: string, text: string | null][]} */
function fieldTexts() {
  return Object.entries(ADDRESS_FIELDS).map(([name, field]) => [name, field.text()]);
}

/** @param {import("./state.js").State} defaults */
function readAddress(defaults) {
  const given = new URLSearchParams(location.hash.slice(1));
  const choices = { ...defaults, theme: state.theme, width: state.width };

  for (const [name, field] of Object.entries(ADDRESS_FIELDS)) {
    const text = given.get(name), read = text !== null && field.read(text, choices);

    if (!read) continue;
    Object.assign(choices, read);
    given.delete(name);
  }
  const left = [...given].map(([name, text]) => text ? `${name}=${text}` : name);

  byId("address-warning").hidden = !left.length;
  byId("address-warning").textContent =
    left.length ? `The address asks for what this page does not have: ${left.join(", ")}` : "";
  update(choices);
}

/** Runs at once, and then at most once in each pause. @param {() => void} action */
function throttled(action) {
  let pausing = false, due = false;
  const run = () => {
    due = pausing;
    if (pausing) return;
    pausing = true;
    // The change that called may set off others.
    queueMicrotask(action);
    setTimeout(() => {
      pausing = false;
      if (due) run();
    }, ADDRESS_PAUSE_MS);
  };

  return run;
}

/** Call it last: what is chosen by then is the default, which the address leaves out. */
export function startAddress() {
  const defaults = { ...state }, defaultTexts = new Map(fieldTexts());
  let known = location.hash;
  const write = () => {
    const fields = fieldTexts().flatMap(([name, text]) =>
      text === null || text === defaultTexts.get(name) ? [] : [[name, text]]);
    const fragment = fields.length ? `#${new URLSearchParams(fields)}` : "";

    // A fragment that the user has just entered is still to be read.
    if (fragment === known || location.hash !== known) return;
    history.replaceState(null, "", location.href.split("#")[0] + fragment);
    known = location.hash;
  };

  if (location.hash) readAddress(defaults);
  addEventListener("hashchange", () => {
    known = location.hash;
    readAddress(defaults);
  });
  watch(/** @type {(keyof typeof state)[]} */ (Object.keys(state)), throttled(write));
}
