/* The names under which origins are shown and grouped. */
import { siteName } from "./code.js";
import { data, diskName } from "./data.js";

export const NOT_FITTED = "(the least costly, joined)";

/** @param {number} origin */
export function processName(origin) {
  const process = data.origins.process[origin], pid = data.origins.pid[origin];

  return process === null ? "unknown" : `${process} ${pid ?? ""}`.trim();
}

/** @type {Record<string, (origin: number, disk: number) => string>} */
export const GROUPINGS = {
  Process: processName,
  ...data.origins.title.some(Boolean) && {
    Title: (origin) => data.origins.title[origin] ?? "(no title)",
  },
  File: (origin) => data.origins.file[origin] ?? "unknown",
  Directory: (origin) => data.origins.directory[origin] ?? "unknown",
  Function: siteName,
  Device: (_, disk) => diskName(disk),
};

/** @param {string} grouping @param {number | null} origin @param {number} disk */
export function groupName(grouping, origin, disk) {
  if (origin === null && grouping !== "Device") return NOT_FITTED;
  return GROUPINGS[grouping](origin ?? 0, disk);
}
