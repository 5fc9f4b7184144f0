/* Puts first what the result is about, and fits the first screen to the window. */
import { TOPIC, data } from "./data.js";
import { byId } from "./dom.js";
import { state, update } from "./state.js";

export function startLayout() {
  const page = byId("page");

  byId("loading").remove();
  page.hidden = false;
  page.dataset.topic = TOPIC;
  page.classList.toggle("no-requests", !data.kinds.length);
  if (TOPIC === "dpdk") byId("timeline-panel").after(byId("batches-panel"), byId("flame-panel"));
  if (TOPIC === "cpu") byId("timeline-panel").before(byId("flame-panel"));
  update({ width: page.clientWidth });
}

/** The styles share out what the window has left beneath the headlines and the advice. */
export function followWindow() {
  const page = byId("page"), above = [...page.querySelectorAll("header, nav, #advice-panel")];
  const fit = () => {
    const height = above.reduce((total, part) => total + part.clientHeight, 0);

    page.style.setProperty("--above", `${height}px`);
    if (page.clientWidth !== state.width) update({ width: page.clientWidth });
  };
  const observer = new ResizeObserver(() => requestAnimationFrame(fit));

  fit();
  above.forEach((part) => observer.observe(part));
}
