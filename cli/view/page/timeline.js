// Faults, sweeps and explained failures, in one list.
import { html } from "./dom.js";
import { clock, count, sentence } from "./format.js";

const MOST_ENTRIES = 200;

function entry(time, kind, ...text) {
  const look = kind.toLowerCase();
  return html(
    "li",
    { class: look },
    html("time", {}, time),
    html("b", {}, kind),
    html("span", {}, text),
  );
}

const explanation = (failure) => [
  failure.where && `${failure.where}: `,
  failure.what,
  failure.count > 1 && `, ${count(failure.count)} in all`,
  ". ",
  html("em", {}, `Cause: ${failure.cause}`),
];

function eventEntry(event) {
  if (!event.cause) {
    const kind = event.in_force === false ? "Lifted" : sentence(event.kind);
    return entry(clock(event.time), kind, event.message, event.site && ` [site ${event.site}]`);
  }
  return entry(clock(event.time), "Failure", explanation(event));
}

/** From the replies to `timeline` and `why`. */
export function timelineOf({ events }, { failures, stuck }) {
  const past = [...events, ...failures].sort((a, b) => a.time - b.time).reverse();
  const entries = [
    ...stuck.slice(0, MOST_ENTRIES).map((stall) => entry("now", "Stuck", explanation(stall))),
    ...past.slice(0, MOST_ENTRIES).map(eventEntry),
  ];
  return entries.length > 0
    ? entries
    : html("li", { class: "remark" }, "Nothing has happened yet.");
}
