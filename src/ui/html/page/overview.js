/* What no choice changes: the headlines, whole views, and what the page aggregated. */
import { TOPIC, data, sum, upTo } from "./data.js";
import { byId, el, remark } from "./dom.js";
import { formatCount, formatCounted, formatDuration, formatName } from "./format.js";

/** @typedef {import("./page_data.js").Listing} Listing */

/** A share keeps its sign if another column has its name. @param {string[]} names */
function headingsOf(names) {
  const plain = names.map(formatName);

  return plain.map((text, at) => names[at].endsWith("_pct") &&
    plain.some((other, i) => i !== at && other === text) ? `${text} %` : text);
}

function showHeadlines() {
  const [subject = "", ...lines] = data.headlines.text;

  document.title = `platio: ${subject}`;
  byId("subject").textContent = subject;
  byId("headlines").append(...lines.map((line) =>
    line.startsWith("! ") ? el("li", "warning", line.slice(2)) : el("li", "", line)));
  if (data.filter) byId("headlines").append(el("li", "warning", `Filtered: ${data.filter}`));
}

/** @param {string} title @param {Listing} listing */
function listingOf(title, { length, columns, remarks }) {
  const titles = headingsOf(columns.map(({ name }) => name));
  const headings = columns.map(({ numeric, help }, at) => {
    const heading = el("th", numeric ? "number" : "", titles[at]);

    heading.title = help ?? "";
    return heading;
  });
  const table = el("table", "", el("thead", "", el("tr", "", ...headings)),
    el("tbody", "", ...upTo(length).map((row) => el("tr", "", ...columns.map(({ numeric, texts }) =>
      el("td", numeric ? "number" : "", texts[row] ?? "-"))))));

  return el("details", "listing", el("summary", length ? "" : "muted", title),
    length ? el("div", "", table) : "", ...remarks.map(remark));
}

function describeContents() {
  const { count, slowest, sampled } = data.kinds, all = formatCounted(sum(count), "request");
  const joined = data.costs.origin.includes(null) ||
    [data.waits, data.samples].some((profile) => profile.joined.includes(1));

  return [
    ...data.slice_ns ? [
      `Of ${all}, this page holds the ${formatCount(sum(slowest))} slowest and a sample of ` +
        `${formatCount(sum(sampled))}, in which rare kinds are whole.`,
      "The histograms and the heat map count every request, in slices of " +
        `${formatDuration(data.slice_ns)}. A choice of time widens to whole slices.`,
      "Groups and flame graphs of requests are exact until a time or a bucket is chosen, and " +
        "say so when they are estimates.",
    ] : count.length ? [`This page holds every one of the ${all}.`] : [],
    `Tracks are means over ${formatDuration(data.interval_ns)}, and threads over ` +
      `${formatDuration(data.thread_interval_ns)}. I/O waits, CPU samples and DPDK batches are ` +
      `summed in windows of ${formatDuration(data.window_ns)}.`,
    ...joined ? ["The least costly stacks did not fit, and are joined under one name."] : [],
    ...data.threads.remarks,
    `For finer detail, make a page of a part with --from and --to. Made by platio ${data.version}.`,
  ];
}

export function startOverview() {
  const listings = [listingOf("Devices", data.devices), listingOf("PCIe", data.pcie),
    listingOf("DRAM", data.memory), listingOf("DPDK", data.dpdk),
    listingOf("Quality of the recording", data.quality)];

  showHeadlines();
  listings[0].open = true;
  byId("listings").append(...listings);
  if (TOPIC === "dpdk") {
    listings[3].open = true;
    byId("listings").prepend(listings[3]);
  }
  byId("contents").append(...describeContents().map((text) => el("li", "", text)));
  byId("aggregated").hidden = !data.slice_ns;
  byId("aggregated").addEventListener("click", () => byId("about").scrollIntoView());
}
