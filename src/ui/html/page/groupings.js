/* The names under which origins are shown and grouped. */
import { data, diskName, siteName } from "./data.js";

export const NOT_FITTED = "(the least costly, joined)";

/** @param {number} origin */
export function processName(origin) {
  const process = data.origins.process[origin], pid = data.origins.pid[origin];

  return process === null ? "unknown" : `${process} ${pid ?? ""}`.trim();
}

/** @type {Record<string, (origin: number, disk: number) => string>} */
export const GROUPINGS = {
  Process: processName,
  File: (origin) => data.origins.file[origin] ?? "unknown",
  Function: siteName,
  Device: (_, disk) => diskName(disk),
};

/** @param {string} grouping @param {number | null} origin @param {number} disk */
export function groupName(grouping, origin, disk) {
  if (origin === null && grouping !== "Device") return NOT_FITTED;
  return GROUPINGS[grouping](origin ?? 0, disk);
}
