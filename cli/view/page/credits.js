// The table of credit by port and VL.
import { classes, html } from "./dom.js";
import { remark, section, table } from "./widgets.js";

function causeOf({ withheld, waits_for: next, host_is_full: isFull }) {
  if (withheld) return "a fault withholds its credit";
  if (next) return `the next buffer waits for ${next.port} VL ${next.vl}`;
  return isFull ? "the receiver takes no packets" : "no credit has come back";
}

function gauge({ credit, full_credit: full, queued, used, stall }) {
  const look = classes("gauge", stall && "stalled", !used && credit === full && "idle");
  const title = `${credit} of ${full} blocks of credit; ${queued} blocks queued`;
  return html("span", { class: look, title }, credit, html("meter", { max: full, value: credit }));
}

const stallNote = ({ port, vl, stall }) =>
  html(
    "p",
    { class: "stall-note" },
    `${port} VL ${vl} has stalled for ${stall.seconds.toFixed(1)} s: ${causeOf(stall)}.`,
  );

/**
 * @param {object[]} lanes From the reply to `credits`.
 * @param {(port: string) => string} labelOf
 * @param {{enabled: boolean}} [cutThrough]
 */
export function creditSection(lanes, labelOf, cutThrough) {
  const byPort = new Map();
  for (const lane of lanes) byPort.set(lane.port, [...(byPort.get(lane.port) ?? []), lane]);
  const vls = [...new Set(lanes.map((lane) => lane.vl))];
  const cells = ([port, own]) => [
    labelOf(port),
    ...vls.map((vl) => (own[vl] ? gauge(own[vl]) : "")),
  ];
  return section(
    "credits",
    ["Credit to send ", html("small", {}, "in blocks of 64 bytes")],
    lanes.length > 0
      ? table(["Port", ...vls.map((vl) => `#VL${vl}`)], [...byPort], cells)
      : remark("No link is up."),
    lanes
      .filter((lane) => lane.stall)
      .slice(0, 4)
      .map(stallNote),
    cutThrough?.enabled &&
      remark(
        "Cut-through traffic uses no credit. To see credits move, add a fault, or start the fabric with --no-cut-through.",
      ),
  );
}
