// The keyboard's place on the map. The whole map is one stop for the Tab key.
import { Device } from "./fabric.js";

export class Cursor {
  /** @type {Device} */ #device;
  /** @type {SVGElement} */ #element;

  /** @param {import("./map.js").FabricMap} map @param {import("./viewport.js").Viewport} viewport */
  constructor(map, viewport) {
    Object.assign(this, { map, viewport });
    this.rest(map.layout.boxes.keys().next().value);
  }

  /** Makes a device or cable the stop, without taking the focus. */
  rest(subject) {
    if (subject instanceof Device) this.#device = subject;
    else if (!subject.ends.some((port) => port.device === this.#device))
      this.#device = subject.ends[0].device;
    this.#element?.setAttribute("tabindex", -1);
    this.#element = this.map.elementOf(subject);
    this.#element.setAttribute("tabindex", 0);
  }

  moveTo(subject) {
    this.rest(subject);
    this.#element.focus({ preventScroll: true });
    this.viewport.reveal(this.#element);
  }

  /** To the nearest device in a direction, with a liking for those straight ahead. */
  step(right, down) {
    const { boxes } = this.map.layout;
    const here = boxes.get(this.#device);
    let best = { cost: Infinity, device: this.#device };
    for (const [device, { x, y }] of boxes) {
      const ahead = (x - here.x) * right + (y - here.y) * down;
      const aside = Math.abs((x - here.x) * down + (y - here.y) * right);
      // Sideways it keeps to its tier, and up or down it skips none.
      const cost = right !== 0 ? ahead + 50 * aside : 50 * ahead + aside;
      if (ahead > 1 && cost < best.cost) best = { cost, device };
    }
    this.moveTo(best.device);
  }

  /** Through the device's cables, and round to the device again. */
  cycle(direction) {
    const stops = [this.#device, ...new Set(this.#device.ports.map((port) => port.cable))];
    const index = stops.indexOf(this.map.subjectOf(this.#element));
    this.moveTo(stops.at((index + direction) % stops.length));
  }
}
