// The course of each cable, from its first end to its second.

/** @typedef {{x: number, y: number}} Point */
/**
 * @typedef {object} Wire
 * @property {string} path From end to end.
 * @property {string} ownPath The part of that which no other cable shares.
 * @property {(share: number) => Point} at A point on the latter, from 0 to 1.
 * @property {{hop: number, rate?: number, badge: number}} places Where its marks go.
 * @property {string} [tray] The rest of it, if it runs in a tray.
 */

/** Cables between two tiers cross at their middles, so a mark there would be ambiguous. */
const PLACES = { hop: 0.24, rate: 0.41, badge: 0.7 };

const between = (a, b, share) => ({ x: a.x + (b.x - a.x) * share, y: a.y + (b.y - a.y) * share });
const pair = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;

/** @returns {Wire} */
function straight(a, b) {
  const path = `M${pair(a)}L${pair(b)}`;
  return { path, ownPath: path, at: (share) => between(a, b, share), places: PLACES };
}

/** @returns {Wire} */
function curved(a, control, b) {
  const path = `M${pair(a)}Q${pair(control)} ${pair(b)}`;
  const at = (share) => between(between(a, control, share), between(control, b, share), share);
  return { path, ownPath: path, at, places: PLACES };
}

/** The longer the higher, so that the cables within a tier stay apart. */
function arched(a, b, { pitch }) {
  const height = 0.8 * pitch + Math.min(0.55 * Math.abs(a.x - b.x), 500);
  const control = { x: (a.x + b.x) / 2, y: Math.min(a.y, b.y) - height };
  return { ...curved(a, control, b), places: { hop: 0.2, rate: 0.5, badge: 0.8 } };
}

/** @returns {Wire} */
function inTray(switchBox, trayX, nodeBox) {
  const corner = { x: trayX, y: nodeBox.y };
  const end = { x: nodeBox.x - nodeBox.width / 2, y: nodeBox.y };
  const start = { x: trayX, y: switchBox.y + switchBox.height / 2 };
  const tray = straight(start, corner).path;
  return {
    ...straight(corner, end),
    path: `${tray}L${pair(end)}`,
    tray,
    places: { hop: 0, badge: 0.3 },
  };
}

/** A node's first cable to the switch that it hangs under. */
function takesTray(cable, trays) {
  const [upper, lower] = cable.ends;
  const parent = trays.get(lower.device)?.parent;
  return (
    upper.device === parent &&
    lower.device.ports.find((port) => port.peer.device === parent) === lower
  );
}

/** Spreads each device's ports along its top and bottom edges, so that few cables cross. */
function socketsOf({ boxes, trays }) {
  const sockets = new Map();
  for (const [device, box] of boxes) {
    const ports = device.ports.filter((port) => !takesTray(port.cable, trays));
    const offset = (port) => boxes.get(port.peer.device).x - box.x;
    // Arches nest: the longest starts furthest from its goal.
    const rank = (port) =>
      port.peer.device.tier === device.tier ? 1e6 / (offset(port) || 1) : offset(port);
    for (const side of [-1, 1]) {
      const here = ports.filter((port) => (port.peer.device.tier < device.tier ? 1 : -1) === side);
      here
        .sort((a, b) => rank(a) - rank(b))
        .forEach((port, index) => {
          const x = box.x + 0.9 * box.width * ((index + 0.5) / here.length - 0.5);
          sockets.set(port, { x, y: box.y + (side * box.height) / 2 });
        });
    }
  }
  return sockets;
}

/**
 * @param {import("./fabric.js").Cable[]} cables
 * @param {import("./layout.js").Layout} layout
 * @returns {Map<import("./fabric.js").Cable, Wire>}
 */
export function layWires(cables, layout) {
  const { boxes, trays } = layout;
  const sockets = socketsOf(layout);
  const wireOf = (cable) => {
    const [upper, lower] = cable.ends.map((port) => port.device);
    const [a, b] = cable.ends.map((port) => sockets.get(port));
    const box = boxes.get(lower);
    if (takesTray(cable, trays)) return inTray(boxes.get(upper), trays.get(lower).x, box);
    if (upper.tier === lower.tier) return arched(a, b, layout.style);
    if (!trays.has(lower)) return straight(a, b);
    const flank = { x: box.x + box.width / 2, y: box.y };
    return curved(a, { x: Math.max(a.x, flank.x + 2 * layout.style.gap), y: box.y }, flank);
  };
  return new Map(cables.map((cable) => [cable, wireOf(cable)]));
}
