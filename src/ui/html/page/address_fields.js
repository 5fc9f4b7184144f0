/* How each of the user's choices is written in the address. */
import { USED_DISKS, USED_OPS, data, diskName } from "./data.js";
import { GROUPINGS } from "./groupings.js";
import { flameMetrics } from "./profiles.js";
import { REQUEST_COLUMNS, groupColumns } from "./rows.js";
import { selectableSpan, state } from "./state.js";
import { viewOf } from "./zoom.js";

/** @typedef {import("./state.js").State} Choices */
/**
 * @typedef {object} Field
 * @property {() => string | null} text null or the default is left out
 * @property {(text: string, before: Choices) => Partial<Choices> | false} read false if this page
 *   has no such thing. `before` has what the earlier fields gave
 */

/** @param {import("./state.js").Span | null} span */
function writeSeconds(span) {
  /** @param {number} ns */
  const seconds = (ns) => (ns / 1e9).toFixed(9).replace(/\.?0+$/, "");

  return span && `${seconds(span.from)}-${seconds(span.to)}`;
}

/** @param {string} text */
function readSeconds(text) {
  const [from, to] = (/^([\d.]+)-([\d.]+)$/.exec(text) ?? []).slice(1)
    .map((seconds) => Math.round(Number(seconds) * 1e9));

  return from < to && from < data.to_ns && to > data.from_ns && { from, to };
}

/** By their bounds, in ns or bytes. @param {"latency" | "size"} metric @returns {Field} */
function bucketsField(metric) {
  const bounds = [...data[metric].low.map(String), ""];

  return {
    text: () => state[metric] && `${bounds[state[metric].from]}-${bounds[state[metric].to]}`,
    read: (text) => {
      const [from, to] = text.split("-").map((bound) => bounds.indexOf(bound));

      return from >= 0 && from < to && { [metric]: { from, to } };
    },
  };
}

/** @param {"op" | "grouping" | "metric" | "chosenTheme"} key @param {string[]} names */
function nameField(key, names) {
  return /** @type {Field} */ ({
    text: () => state[key],
    read: (text) => names.includes(text) && { [key]: text },
  });
}

/** @param {string | null} grouping */
function columnTitles(grouping) {
  return (grouping ? groupColumns(grouping, "") : REQUEST_COLUMNS).map(({ title }) => title);
}

/** @type {Record<string, Field>} */
export const ADDRESS_FIELDS = {
  time: {
    text: () => writeSeconds(state.time),
    read: (text) => {
      const span = readSeconds(text);

      return span && { time: selectableSpan(span.from, span.to, 1) };
    },
  },
  latency: bucketsField("latency"),
  size: bucketsField("size"),
  device: {
    text: () => state.disk === null ? null : diskName(state.disk),
    read: (text) => {
      const disk = USED_DISKS.find((used) => diskName(used) === text);

      return disk !== undefined && { disk };
    },
  },
  op: nameField("op", USED_OPS),
  status: {
    text: () => state.failed ? "failed" : null,
    read: (text) => text === "failed" && { failed: true },
  },
  search: { text: () => state.search, read: (search) => ({ search }) },
  ...Object.fromEntries(Object.keys(GROUPINGS).map((grouping) => [
    `in-${grouping.toLowerCase()}`,
    /** @type {Field} */ ({
      text: () => state.within[grouping] ?? null,
      read: (name, { within }) => ({ within: { ...within, [grouping]: name } }),
    }),
  ])),
  group: nameField("grouping", Object.keys(GROUPINGS)),
  sort: {
    text: () => state.sort.column === 0 && state.sort.descending ? null
      : (state.sort.descending ? "-" : "") + columnTitles(state.grouping)[state.sort.column],
    read: (text, { grouping }) => {
      const column = columnTitles(grouping).indexOf(text.replace(/^-/, ""));

      return column >= 0 && { sort: { column, descending: text.startsWith("-") } };
    },
  },
  request: {
    text: () => state.picked === null ? null : `${state.picked}`,
    read: (text) =>
      /^\d+$/.test(text) && Number(text) < data.requests.length && { picked: Number(text) },
  },
  slow: {
    text: () => `${data.latency.low[state.threshold]}`,
    read: (text) => {
      const threshold = data.latency.low.map(String).indexOf(text);

      return threshold >= 0 && { threshold };
    },
  },
  view: {
    text: () => writeSeconds(state.view),
    read: (text) => {
      const span = readSeconds(text);

      return span && { view: viewOf(span.from, span.to) };
    },
  },
  flame: nameField("metric", [...flameMetrics().keys()]),
  // No name on the page holds a line break.
  zoom: { text: () => state.trail.join("\n"), read: (text) => ({ trail: text.split("\n") }) },
  theme: nameField("chosenTheme", ["light", "dark"]),
};
