// Builds and updates elements. Strings become text nodes here, and nowhere do they become markup.

/** @typedef {Node | string | number | false | null | undefined | Content[]} Content */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/** Control characters, and those that would turn the rest of a line round. */
const CONTROLS = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

export const printable = (text) => String(text).replace(CONTROLS, "?");
export const byId = (id) => document.getElementById(id);
/** Those of the names that are not false. */
export const classes = (...names) => names.filter(Boolean).join(" ");

const isPresent = (value) => value !== false && value !== null && value !== undefined;

/** @param {Content[]} content */
function nodesOf(content) {
  const asNode = (item) => (item instanceof Node ? item : new Text(printable(item)));
  return content.flat(Infinity).filter(isPresent).map(asNode);
}

function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) element.setAttribute(name, value);
  }
  for (const node of nodesOf(content)) element.append(node);
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...content: Content[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...content) =>
  fill(document.createElement(tag), attributes, content);

/** @type {(tag: string, attributes?: Attributes, ...content: Content[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...content) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);

/** Even a write that changes nothing has the browser paint again. */
export function setAttribute(element, name, value) {
  if (element.getAttribute(name) !== value) element.setAttribute(name, value);
}

function patch(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  if (old instanceof Text || old.nodeName !== wanted.nodeName) return old.replaceWith(wanted);
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) setAttribute(old, name, value);
  show(old, [...wanted.childNodes]);
}

/**
 * Gives `parent` this content by changing only what differs, so that the focus, selected text and
 * scroll positions outlast an update.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function show(parent, ...content) {
  const wanted = nodesOf(content);
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => (i < present.length ? patch(present[i], node) : parent.append(node)));
  for (const extra of present.slice(wanted.length)) extra.remove();
}
