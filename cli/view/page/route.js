// The route between two nodes, in words.
import { call } from "./api.js";
import { html } from "./dom.js";
import { link } from "./widgets.js";

/** Resolves to the reply, to `{error}` if the daemon refuses, or to nothing without both ends. */
export async function fetchRoute(from, to) {
  if (!from || !to) return undefined;
  return call("route", { from, to }).catch((error) => ({ error: error.message }));
}

export function routeLine(route) {
  if (!route)
    return html(
      "span",
      { class: "remark" },
      "For a route, name two nodes, or click one and Shift + click another.",
    );
  if (route.error) return html("span", { class: "alarm" }, `No route: ${route.error}`);
  const { from, to, dlid, hops, obstacle, adaptive } = route;
  const hop = ({ port, vl }, index) => [
    html("span", { class: "hop", title: `On VL ${vl}` }, html("i", {}, index + 1), link(port)),
    " → ",
  ];
  const notes = [
    `DLID ${dlid}`,
    from === to && "loopback",
    adaptive && "adaptive routing may take other ways too",
  ];
  return [
    hops.map(hop),
    obstacle ? html("span", { class: "alarm" }, `✕ ${obstacle}`) : link(to),
    " ",
    html("span", { class: "remark" }, notes.filter(Boolean).join("; ")),
  ];
}
