// Where each device goes: nodes at the bottom, and each tier of switches above the last.
// A few nodes stand in a row. More hang in racks under their switch, beside a tray for their cables.

/** @typedef {import("./fabric.js").Device} Device */
/** @typedef {{x: number, y: number, width: number, height: number}} Box By its centre. */
/** @typedef {{parent?: Device, nodes: Device[]}} Group A switch of the first tier, and its nodes. */
/**
 * @typedef {object} Layout
 * @property {typeof ROOMY} style
 * @property {Map<Device, Box>} boxes
 * @property {Map<Device, {parent: Device, x: number}>} trays Of the nodes that hang in a rack.
 */

const ROOMY = { name: "roomy", pitch: 124, gap: 20, node: 46, switch: 46, widest: 124, rise: 175 };
const RACKED = {
  name: "racked",
  pitch: 136,
  gap: 14,
  node: 23,
  switch: 40,
  widest: 122,
  rise: 240,
  tray: 8,
  stub: 28,
  row: 29,
};
const DENSE = {
  name: "dense",
  pitch: 32,
  gap: 3,
  node: 13,
  switch: 28,
  widest: 54,
  rise: 270,
  tray: 2,
  stub: 8,
  row: 16,
};

/** A narrower fabric is spread out to this. */
const LEAST_WIDTH = 760;

const byName = new Intl.Collator("en", { numeric: true }).compare;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** @param {Device[][]} tiers @returns {Group[]} */
function groupsOf([nodes = [], leaves = []]) {
  const parentOf = (node) => node.neighbours.find((other) => other.isSwitch);
  const groups = leaves.map((parent) => ({
    parent,
    nodes: [...new Set(parent.neighbours)].filter(
      (node) => !node.isSwitch && parentOf(node) === parent,
    ),
  }));
  const strays = nodes.filter((node) => !parentOf(node));
  return strays.length > 0 ? [...groups, { nodes: strays }] : groups;
}

const columnsOf = (group, rows) => Math.max(1, Math.ceil(group.nodes.length / rows));

/** The most spacious style in which the fabric can still be read on one screen. */
function chooseStyle(tiers, groups) {
  const widestTier = Math.max(...tiers.slice(1).map((tier) => tier.length));
  const fits = (rows, most) =>
    widestTier <= most && sum(groups.map((group) => columnsOf(group, rows))) <= most;
  if (fits(1, 9)) return { style: ROOMY, rows: 1 };
  const rows = [4, 8, 12].find((each) => fits(each, each === 12 ? 10 : 8));
  return rows ? { style: RACKED, rows } : { style: DENSE, rows: 24 };
}

function placeRow({ parent, nodes }, centre, { style, boxes }) {
  const width = Math.max(style.pitch - style.gap, 56 * nodes.length + 12);
  if (parent) boxes.set(parent, { x: centre, y: 0, width, height: style.switch });
  nodes.forEach((node, index) => {
    const x = centre + (index - (nodes.length - 1) / 2) * style.pitch;
    boxes.set(node, {
      x,
      y: style.rise + 8 * nodes.length,
      width: style.pitch - style.gap,
      height: style.node,
    });
  });
}

function placeRack({ parent, nodes }, centre, columns, { style, boxes, trays }) {
  const width = columns * style.pitch - style.gap;
  if (parent) boxes.set(parent, { x: centre, y: 0, width, height: style.switch });
  const rows = Math.ceil(nodes.length / columns);
  const nodeWidth = style.pitch - style.gap - style.stub;
  nodes.forEach((node, index) => {
    const left = centre - width / 2 + Math.floor(index / rows) * style.pitch;
    const y = style.switch / 2 + ((index % rows) + 0.9) * style.row;
    boxes.set(node, {
      x: left + style.stub + nodeWidth / 2,
      y,
      width: nodeWidth,
      height: style.node,
    });
    if (parent) trays.set(node, { parent, x: left + style.tray });
  });
}

function placeGroups(groups, rows, width, layout) {
  const total = sum(groups.map((group) => columnsOf(group, rows)));
  let used = 0;
  for (const group of groups) {
    const columns = columnsOf(group, rows);
    const centre = (width * (used + columns / 2)) / total;
    if (layout.style === ROOMY) placeRow(group, centre, layout);
    else placeRack(group, centre, columns, layout);
    used += columns;
  }
}

/** In the order of what lies below them, which keeps a pod together. */
function placeTier(switches, y, width, { style, boxes }) {
  const meanBelow = (device) => {
    const below = device.neighbours.filter((other) => boxes.has(other));
    return Math.round(sum(below.map((other) => boxes.get(other).x)) / below.length);
  };
  const order = new Map(switches.map((device) => [device, meanBelow(device)]));
  const pitch = width / switches.length;
  switches
    .sort((a, b) => order.get(a) - order.get(b))
    .forEach((device, index) => {
      const box = { width: Math.min(style.widest, pitch - style.gap), height: style.switch };
      boxes.set(device, { x: (index + 0.5) * pitch, y, ...box });
    });
}

/** @param {import("./fabric.js").Fabric} fabric @returns {Layout} */
export function layOut(fabric) {
  const tiers = [[]];
  for (const device of [...fabric.devices.values()].sort((a, b) => byName(a.name, b.name))) {
    (tiers[device.tier] ??= []).push(device);
  }
  const groups = groupsOf(tiers);
  const { style, rows } = chooseStyle(tiers, groups);
  const layout = { style, boxes: new Map(), trays: new Map() };

  const columns = sum(groups.map((group) => columnsOf(group, rows)));
  const most = Math.max(columns, ...tiers.slice(1).map((tier) => tier.length));
  const width = Math.max(LEAST_WIDTH, most * style.pitch);
  placeGroups(groups, rows, width, layout);
  // More tiers share the height, and a very wide fabric needs more of it.
  const rise = Math.max(tiers.length > 3 ? 0.8 * style.rise : style.rise, width / 8);
  tiers.slice(2).forEach((tier, index) => placeTier(tier, -(index + 1) * rise, width, layout));
  return layout;
}
