/* The grid: sorts, searches and regroups the selected requests. */
import { data } from "./data.js";
import { breakAtScopes, button, byId, el, showChoices } from "./dom.js";
import { moveFocus, onKeys } from "./focus.js";
import { formatCount, formatCounted } from "./format.js";
import { foundRequests } from "./found.js";
import { GROUPINGS } from "./groupings.js";
import { REQUEST_COLUMNS, findGroups, groupColumns } from "./rows.js";
import { selectedKinds, selectedRequests, tally } from "./selection.js";
import { FIRST_SORT, FOUND, pickRequest, state, update, watch } from "./state.js";

const UNGROUPED = "Request", ROWS_AT_ONCE = 40, PAGE_ROWS = 10;

/** Rows are made as they are scrolled to. */
let addRows = () => {};

/**
 * Unknown values come last in both directions.
 * @template Row
 * @param {Row[]} rows @param {import("./rows.js").GridColumn<Row>} column
 */
function sortRows(rows, column) {
  const sign = state.sort.descending ? -1 : 1;
  const keyed = rows.map((row) => ({ row, value: column.value(row) }));

  return keyed.sort(({ value: a }, { value: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return a < b ? -sign : a > b ? sign : 0;
  }).map(({ row }) => row);
}

/** @param {{title: string, look: string, help?: string}} column @param {number} at */
function gridHeading({ title, look, help }, at) {
  const { column, descending } = state.sort;
  const heading = el("th", look, button("", () => {
    const largestFirst = look.includes("number") && !look.includes("moment");

    update({ sort: { column: at, descending: at === column ? !descending : largestFirst } });
    byId("grid").querySelectorAll("th")[at].querySelector("button")?.focus();
  }, title));

  if (help) heading.title = help;
  if (at === column) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  return heading;
}

/**
 * @template Row
 * @param {import("./rows.js").GridColumn<Row>[]} columns @param {Row[]} unsorted
 * @param {(row: Row, line: HTMLTableRowElement) => void} attach
 */
function drawTable(columns, unsorted, attach) {
  const rows = sortRows(unsorted, columns[state.sort.column]), body = el("tbody");
  const table = el("table", "", el("thead", "", el("tr", "", ...columns.map(gridHeading))), body);

  addRows = () => {
    for (const row of rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      const line = el("tr", "", ...columns.map(({ look, value, text }) => {
        const words = text?.(row) ?? String(value(row) ?? "-");
        const wraps = look === "code" || look === "rest";
        const cell = el("td", look, el("bdi", "", ...wraps ? breakAtScopes(words) : [words]));

        if (!text) cell.title = words;
        return cell;
      }));

      line.tabIndex = body.rows.length ? -1 : 0;
      attach(row, line);
      body.append(line);
    }
    markRows();
  };
  table.setAttribute("role", "grid");
  table.setAttribute("aria-label", "Requests");
  byId("grid").replaceChildren(table);
  requestAnimationFrame(() => byId("grid").scrollTo(0, 0));
  addRows();
  return rows;
}

function markRows() {
  for (const line of byId("grid").querySelectorAll("tr")) {
    if (!line.dataset.request) continue;
    const request = Number(line.dataset.request), kind = data.requests.kind[request];

    line.setAttribute("aria-selected", `${request === state.request}`);
    line.classList.toggle("slow", data.kinds.latency[kind] >= state.threshold);
    line.classList.toggle("failed", data.kinds.failed[kind] > 0);
  }
}

/** @param {number | null} picked stays chosen if it is among the rows */
function drawRequests(picked) {
  const held = selectedRequests(), all = tally(selectedKinds()).count;
  const rows = drawTable(REQUEST_COLUMNS, foundRequests(held), ({ request }, line) => {
    line.dataset.request = `${request}`;
    line.addEventListener("focus", () => pickRequest(request));
    onKeys(line, { Enter: () => byId("detail").querySelector("button")?.focus() });
  });
  const stays = rows.some(({ request }) => request === picked);

  update(stays ? { request: picked } : { request: rows[0]?.request ?? null, picked: null });
  if (held.length === all) return formatCounted(rows.length, "request");
  return (rows.length === held.length ? "" : `${formatCount(rows.length)} found. `) +
    `The page holds ${formatCount(held.length)} of these ${formatCount(all)} requests: ` +
    "the slowest, and a sample of the rest.";
}

/** @param {string} grouping */
function drawGroups(grouping) {
  const { groups, caveat } = findGroups(grouping);

  drawTable(groupColumns(grouping, caveat ? "~" : ""), groups, ({ name }, line) => {
    const open = () =>
      update({ grouping: null, within: { ...state.within, [grouping]: name }, sort: FIRST_SORT });

    line.addEventListener("click", open);
    onKeys(line, { Enter: open });
  });
  update({ request: null, picked: null });
  return `${formatCounted(groups.length, "group")}; choose one to list its requests. ${caveat}`;
}

/** @type {import("./state.js").Redraw} */
function drawGrid({ picked = null }) {
  showChoices(byId("groupings"), [UNGROUPED, ...Object.keys(GROUPINGS)],
    state.grouping ?? UNGROUPED,
    (name) => update({ grouping: name === UNGROUPED ? null : name, sort: FIRST_SORT }));
  byId("grid-remark").textContent =
    state.grouping ? drawGroups(state.grouping) : drawRequests(picked);
}

function drawOpenedGroups() {
  byId("within").replaceChildren(...Object.entries(state.within).map(([grouping, name]) => {
    const others = Object.entries(state.within).filter(([other]) => other !== grouping);
    const chip = button("chip", () => update({ within: Object.fromEntries(others) }),
      el("span", "path", el("bdi", "", name)));

    chip.title = `${grouping}: ${name}`;
    return chip;
  }));
}

/** @param {number} by @returns {(event: KeyboardEvent) => void} */
function stepRows(by) {
  return ({ target }) => {
    const rows = byId("grid").querySelector("tbody")?.rows;
    const at = target instanceof HTMLTableRowElement ? target.sectionRowIndex + by : 0;

    if (!rows) return;
    if (at >= rows.length) addRows();
    moveFocus(byId("grid"), rows[Math.min(Math.max(at, 0), rows.length - 1)]);
  };
}

export function startGrid() {
  const holder = byId("grid"), search = /** @type {HTMLInputElement} */ (byId("search"));

  holder.addEventListener("scroll", () => {
    if (holder.scrollTop + 2 * holder.clientHeight > holder.scrollHeight) addRows();
  });
  onKeys(holder, {
    ArrowUp: stepRows(-1),
    ArrowDown: stepRows(1),
    PageUp: stepRows(-PAGE_ROWS),
    PageDown: stepRows(PAGE_ROWS),
    Home: stepRows(-Infinity),
  });
  onKeys(search, { ArrowDown: stepRows(0), Enter: stepRows(0) });
  search.addEventListener("input", () => update({ search: search.value }));
  watch(["search"], () => search.value = state.search);
  watch(["within"], drawOpenedGroups);
  watch([...FOUND, "grouping", "sort"], drawGrid);
  watch(["request", "threshold"], markRows);
}
