// Pans and zooms the map.

const MARGIN = 28;
/** A small fabric is not blown up beyond this. */
const LARGEST_FIT = 1.3;
const LARGEST_SCALE = 8;
/** A pointer that moves less than so many pixels has clicked. */
const LEAST_DRAG = 5;

export class Viewport {
  #x = 0;
  #y = 0;
  #scale = 1;
  #fittingScale = 1;
  #isFitted = true;

  /**
   * @param {SVGSVGElement} frame
   * @param {SVGGElement} world
   * @param {(scale: number) => void} onZoom
   */
  constructor(frame, world, onZoom) {
    Object.assign(this, { frame, world, onZoom });
    new ResizeObserver(() => this.#isFitted && this.fit()).observe(frame.parentElement);
    frame.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => event.button === 0 && this.#drag(event));
  }

  fit() {
    const { width, height } = this.frame.getBoundingClientRect();
    const box = this.world.getBBox();
    if (box.width === 0 || Math.min(width, height) <= 2 * MARGIN) return;
    const scale = Math.min(
      (width - 2 * MARGIN) / box.width,
      (height - 2 * MARGIN) / box.height,
      LARGEST_FIT,
    );
    this.#fittingScale = scale;
    this.#move(
      width / 2 - scale * (box.x + box.width / 2),
      height / 2 - scale * (box.y + box.height / 2),
      scale,
    );
    this.#isFitted = true;
  }

  /** About a point of the window, by default the map's middle. */
  zoom(factor, point = middleOf(this.frame)) {
    const scale = Math.min(this.#scale * factor, LARGEST_SCALE);
    if (scale <= this.#fittingScale) return this.fit();
    const frame = this.frame.getBoundingClientRect();
    const [x, y] = [point.x - frame.x, point.y - frame.y];
    const growth = scale / this.#scale;
    this.#move(x - (x - this.#x) * growth, y - (y - this.#y) * growth, scale);
  }

  /** Brings an element's middle into view, if it is not. */
  reveal(element) {
    const { left, right, top, bottom } = this.frame.getBoundingClientRect();
    const { x, y } = middleOf(element);
    if (x > left && x < right && y > top && y < bottom) return;
    const goal = middleOf(this.frame);
    this.#move(this.#x + goal.x - x, this.#y + goal.y - y, this.#scale);
  }

  #move(x, y, scale) {
    [this.#x, this.#y, this.#scale, this.#isFitted] = [x, y, scale, false];
    this.world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.onZoom(scale);
  }

  #onWheel(event) {
    event.preventDefault();
    this.zoom(2 ** (-event.deltaY / 300), event);
  }

  #drag(start) {
    const [x, y] = [this.#x, this.#y];
    const dragging = new AbortController();
    const until = { signal: dragging.signal };
    addEventListener(
      "pointermove",
      (event) => {
        const [right, down] = [event.x - start.x, event.y - start.y];
        if (!this.frame.hasPointerCapture(event.pointerId) && Math.hypot(right, down) < LEAST_DRAG)
          return;
        // The click that ends the drag then goes to the frame, and cuts no cable.
        this.frame.setPointerCapture(event.pointerId);
        this.#move(x + right, y + down, this.#scale);
      },
      until,
    );
    for (const end of ["pointerup", "pointercancel"])
      addEventListener(end, () => dragging.abort(), until);
  }
}

export function middleOf(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}
