/* The grid: sorts, searches and regroups the selected requests. */
import { data } from "./data.js";
import { button, byId, el, moveFocus, onKeys, showChoices } from "./dom.js";
import { formatCount, formatCounted } from "./format.js";
import { GROUPINGS, REQUEST_COLUMNS, findGroups, findRequests, groupColumns } from "./rows.js";
import { selectedKinds, tally } from "./selection.js";
import { SELECTION, state, update, watch } from "./state.js";

const UNGROUPED = "Request", ROWS_AT_ONCE = 40, PAGE_ROWS = 10;

const grid = {
  grouping: UNGROUPED,
  search: "",
  /** The group whose requests are listed. @type {{grouping: string, name: string} | null} */
  within: null,
  sortColumn: 0,
  descending: true,
  /** Rows are made as they are scrolled to. */
  addRows() {},
};

/**
 * Unknown values come last in both directions.
 * @template Row
 * @param {Row[]} rows @param {import("./rows.js").GridColumn<Row>} column
 */
function sortRows(rows, column) {
  const sign = grid.descending ? -1 : 1;
  const keyed = rows.map((row) => ({ row, value: column.value(row) }));

  return keyed.sort(({ value: a }, { value: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return a < b ? -sign : a > b ? sign : 0;
  }).map(({ row }) => row);
}

/** @param {{title: string, look: string}} column @param {number} at */
function gridHeading({ title, look }, at) {
  const heading = el("th", look, button("", () => {
    const descending = look.includes("number") && title !== "Time";

    grid.descending = at === grid.sortColumn ? !grid.descending : descending;
    grid.sortColumn = at;
    drawGrid();
    byId("grid").querySelectorAll("th")[at].querySelector("button")?.focus();
  }, title));

  if (at === grid.sortColumn) {
    heading.setAttribute("aria-sort", grid.descending ? "descending" : "ascending");
  }
  return heading;
}

/**
 * @template Row
 * @param {import("./rows.js").GridColumn<Row>[]} columns @param {Row[]} unsorted
 * @param {(row: Row, line: HTMLTableRowElement) => void} attach
 */
function drawTable(columns, unsorted, attach) {
  const rows = sortRows(unsorted, columns[grid.sortColumn]), body = el("tbody");
  const table = el("table", "", el("thead", "", el("tr", "", ...columns.map(gridHeading))), body);

  grid.addRows = () => {
    for (const row of rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      const line = el("tr", "", ...columns.map(({ look, value, text }) => {
        const words = text?.(row) ?? String(value(row) ?? "-");
        const cell = el("td", look, el("bdi", "", words));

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
  grid.addRows();
  return rows;
}

function markRows() {
  for (const line of byId("grid").querySelectorAll("tr")) {
    if (!line.dataset.request) continue;
    const request = Number(line.dataset.request), kind = data.requests.kind[request];

    line.setAttribute("aria-selected", `${request === state.request}`);
    line.classList.toggle("slow", data.kinds.latency[kind] >= state.threshold);
  }
}

function drawRequests() {
  const requests = findRequests(grid.search, grid.within), all = tally(selectedKinds()).count;
  const rows = drawTable(REQUEST_COLUMNS, requests, (request, line) => {
    line.dataset.request = `${request}`;
    line.addEventListener("focus", () => update({ request }));
    onKeys(line, { Enter: () => byId("detail").querySelector("button")?.focus() });
  });
  const held = grid.search || grid.within ? findRequests("", null).length : requests.length;

  update({ request: rows[0] ?? null });
  if (held === all) return formatCounted(requests.length, "request");
  return (requests.length === held ? "" : `${formatCount(requests.length)} found. `) +
    `The page holds ${formatCount(held)} of these ${formatCount(all)} requests: ` +
    "the slowest, and a sample of the rest.";
}

function drawGroups() {
  const { groups, caveat } = findGroups(grid.search, grid.grouping);

  drawTable(groupColumns(grid.grouping, caveat ? "~" : ""), groups, ({ name }, line) => {
    const open = () => {
      regroup(UNGROUPED, { grouping: grid.grouping, name });
      byId("grid").querySelector("tbody")?.rows[0]?.focus();
    };

    line.addEventListener("click", open);
    onKeys(line, { Enter: open });
  });
  update({ request: null });
  return `${formatCounted(groups.length, "group")}; choose one to list its requests. ${caveat}`;
}

function drawGrid() {
  const within = byId("within");

  showChoices(byId("groupings"), [UNGROUPED, ...Object.keys(GROUPINGS)], grid.grouping, regroup);
  within.hidden = !grid.within;
  within.textContent = grid.within?.name ?? "";
  byId("grid-remark").textContent = grid.grouping === UNGROUPED ? drawRequests() : drawGroups();
}

/** @param {string} grouping @param {typeof grid.within} within */
function regroup(grouping, within = null) {
  Object.assign(grid, { grouping, within, sortColumn: 0, descending: true });
  drawGrid();
}

/** @param {number} by @returns {(event: KeyboardEvent) => void} */
function stepRows(by) {
  return ({ target }) => {
    const rows = byId("grid").querySelector("tbody")?.rows;
    const at = target instanceof HTMLTableRowElement ? target.sectionRowIndex + by : 0;

    if (!rows) return;
    if (at >= rows.length) grid.addRows();
    moveFocus(byId("grid"), rows[Math.min(Math.max(at, 0), rows.length - 1)]);
  };
}

export function startGrid() {
  const holder = byId("grid"), search = /** @type {HTMLInputElement} */ (byId("search"));

  holder.addEventListener("scroll", () => {
    if (holder.scrollTop + 2 * holder.clientHeight > holder.scrollHeight) grid.addRows();
  });
  onKeys(holder, {
    ArrowUp: stepRows(-1),
    ArrowDown: stepRows(1),
    PageUp: stepRows(-PAGE_ROWS),
    PageDown: stepRows(PAGE_ROWS),
    Home: stepRows(-Infinity),
  });
  onKeys(search, { ArrowDown: stepRows(0), Enter: stepRows(0) });
  search.addEventListener("input", () => {
    grid.search = search.value;
    drawGrid();
  });
  byId("within").addEventListener("click", () => regroup(UNGROUPED));
  watch(SELECTION, drawGrid);
  watch(["request", "threshold"], markRows);
}
