/* The findings, one on a line. */
import { data, upTo } from "./data.js";
import { button, byId, el, factList } from "./dom.js";
import { formatName } from "./format.js";
import { findingText, selectIncident } from "./incidents.js";

const LEADING_COLUMNS = ["rule", "severity", "evidence", "advice"];

/** @param {number} finding */
function findingRow(finding) {
  const [rule, severity, evidence, advice] =
    LEADING_COLUMNS.map((name) => findingText(finding, name));
  const badge = el("span", "badge", severity), incident = data.incidents.finding.indexOf(finding);
  const facts = data.advice.columns.filter(({ name }) => !LEADING_COLUMNS.includes(name));

  badge.dataset.severity = severity;
  return el("div", "finding",
    el("details", "",
      el("summary", "", badge, el("strong", "", rule), el("span", "", evidence)),
      el("p", "", advice),
      factList(facts.map(({ name, texts }) =>
        [formatName(name) + (name.endsWith("_pct") ? " %" : ""), texts[finding]]))),
    incident < 0 ? "" : button("link", () => selectIncident(incident), "Its requests"));
}

export function startAdvice() {
  byId("advice-panel").hidden = !data.advice.length;
  byId("advice").append(...upTo(data.advice.length).map(findingRow));
}
