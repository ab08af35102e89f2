// The faults that the page adds and lifts. Each action resolves to a line that says what it did.
import { call } from "./api.js";

const CUTS = ["link-down", "flap"];
const STALLS = ["credit-stall"];

export const isInForce = (fault) => fault.state === "active";
const among = (faults, kinds) => faults.filter((f) => isInForce(f) && kinds.includes(f.kind));

/** @param {import("./fabric.js").Cable} cable */
export const cutsOf = (cable) => among(cable.faults, CUTS);
/** @param {import("./fabric.js").Cable | import("./fabric.js").Port} target */
export const stallsOf = (target) => among(target.faults, STALLS);

export async function lift(names) {
  for (const name of names) await call("fault_remove", { name });
  return `Lifted ${names.join(" and ")}.`;
}

async function add(kind, ports) {
  const names = [];
  for (const port of ports)
    names.push((await call("fault_add", { kind, target: port.name })).fault.name);
  return `Added ${names.join(" and ")} at ${ports.map((port) => port.name).join(" and ")}.`;
}

const toggle = (present, kind, ports) =>
  present.length > 0 ? lift(present.map((fault) => fault.name)) : add(kind, ports);

export const toggleCut = (cable) => toggle(cutsOf(cable), "link-down", cable.ends.slice(0, 1));
/** A cable stalls both ways, and a port only in what it sends. */
export const toggleStall = (target) =>
  toggle(stallsOf(target), "credit-stall", target.ends ?? [target]);
