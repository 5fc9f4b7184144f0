/* Incidents: their lane in the timeline, and the selection of their requests. */
import { across, themeColor } from "./canvas.js";
import { formatClock } from "./clock.js";
import { USED_DISKS, data, diskName, diskOf, latencyOf, onHost, upTo } from "./data.js";
import { formatName, formatSpan, powerOfTen } from "./format.js";
import { NO_SELECTION, selectableSpan, update } from "./state.js";

const LEAST_INCIDENT_PIXELS = 6;

/** @param {number} finding @param {string} column */
export function findingText(finding, column) {
  return data.advice.columns.find(({ name }) => name === column)?.texts[finding] ?? "";
}

/**
 * Requests are chosen by their start, so the time reaches back to those that were under way.
 * @param {number} incident
 */
export function selectIncident(incident) {
  const { from_ns, to_ns, device, host } = data.incidents, { time_ns } = data.requests;
  const [from, to] = [from_ns[incident], to_ns[incident]];
  const name = onHost(device[incident] ?? "", host[incident]);
  const disk = USED_DISKS.find((used) => diskName(used) === name) ?? null;
  const start = upTo(data.requests.length)
    .filter((request) => diskOf(request) === disk &&
      time_ns[request] + (latencyOf(request) ?? 0) > from)
    .reduce((first, request) => Math.min(first, time_ns[request]), from);

  update({
    ...NO_SELECTION,
    time: selectableSpan(start, to, powerOfTen((to - from) / 100)),
    disk: USED_DISKS.length > 1 ? disk : null,
    grouping: null,
  });
}

/** @returns {import("./series.js").Lane} */
export function incidentLane() {
  const { finding, from_ns, to_ns } = data.incidents;
  /** The shortest first. They are drawn on top, and so win a click. */
  const incidents = upTo(data.incidents.length)
    .sort((a, b) => (to_ns[a] - from_ns[a]) - (to_ns[b] - from_ns[b]));
  /** @param {number} incident */
  const nameOf = (incident) => formatName(findingText(finding[incident], "rule"));
  /** @param {number} time */
  const nearest = (time) => {
    /** @param {number} one */
    const distance = (one) => Math.max(from_ns[one] - time, time - to_ns[one], 0);

    return incidents.reduce((a, b) => distance(b) < distance(a) ? b : a);
  };

  return {
    label: "Incidents",
    height: 20,
    legend: [],
    paint({ pen, width, height }) {
      const bars = [...incidents].reverse().flatMap((incident) => {
        const [from, to] = [across(from_ns[incident]), across(to_ns[incident])];
        const left = Math.max(from, 0) * width;
        const wide = Math.max(Math.min(to, 1) * width - left, LEAST_INCIDENT_PIXELS);

        return to < 0 || from > 1 ? [] : [{ left, wide, name: nameOf(incident) }];
      });
      const taken = bars.map(({ left, wide }) => ({ left, wide }));

      for (const { left, wide, name } of bars) {
        const room = pen.measureText(name).width + 8;
        const beside = [left + wide, left - room].find((x) => x >= 0 && x + room <= width &&
          taken.every((other) => x + room <= other.left || x >= other.left + other.wide));

        pen.fillStyle = themeColor("panel");
        pen.fillRect(left - 1, 2, wide + 2, height - 4);
        pen.fillStyle = themeColor("slow");
        pen.fillRect(left, 2, wide, height - 4);
        if (room < wide) {
          pen.fillStyle = themeColor("panel");
          pen.fillText(name, left + 4, height - 6);
        } else if (beside !== undefined) {
          pen.fillText(name, beside + 4, height - 6);
          taken.push({ left: beside, wide: room });
        }
      }
      return "";
    },
    describe(time) {
      const incident = nearest(time), span = { from: from_ns[incident], to: to_ns[incident] };

      return {
        title: `${nameOf(incident)}, ${formatSpan(span)}`,
        clock: formatClock(span.from, (span.to - span.from) / 100),
        rows: [[findingText(finding[incident], "evidence"), ""],
          ["Click to select its requests.", ""]],
      };
    },
    press: (time) => selectIncident(nearest(time)),
  };
}
