/* Wall-clock times, in the zone in which the page was written: never the reader's. */
import { data } from "./data.js";
import { digitsFor } from "./format.js";

const READINGS = data.clock.wall_time.map((text, row) => {
  const [, second, fraction, zone] = /^(.*)(\.\d+)(.*)$/.exec(text) ?? [];

  return {
    from: data.clock.time_ns[row],
    /** That second, as if its zone were UTC. */
    ms: Date.parse(`${second}Z`),
    ns: Math.round(Number(fraction) * 1e9) + data.clock.more_ns[row],
    zone,
  };
});

export const HAS_CLOCK = READINGS.length > 0;

/**
 * Only for a page that has a clock. As a log's are, the digits are cut, and not rounded.
 * @param {number} time @param {number} step the ns that it is to be told from
 */
export function readClock(time, step = 1000) {
  const reading = READINGS.filter(({ from }) => from <= time).at(-1) ?? READINGS[0];
  const ns = reading.ns + Math.round(time) - reading.from, seconds = Math.floor(ns / 1e9);
  const [date, day] = new Date(reading.ms + 1000 * seconds).toISOString().split("T");
  const fraction = `${ns - 1e9 * seconds}`.padStart(9, "0").slice(0, digitsFor(step));

  return { date, time: day.slice(0, 8) + (fraction && `.${fraction}`), zone: reading.zone };
}

/** "13:44:00.25", or nothing. @param {number} time @param {number} [step] */
export function formatClock(time, step) {
  return HAS_CLOCK ? readClock(time, step).time : "";
}
