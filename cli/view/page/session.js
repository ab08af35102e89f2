// Keeps the page in step with the fabric.
import { call } from "./api.js";
import { Cursor } from "./cursor.js";
import { detailsPanel, fetchDetails } from "./details.js";
import { byId, html, printable, show } from "./dom.js";
import { Fabric } from "./fabric.js";
import { sentence } from "./format.js";
import { FabricMap } from "./map.js";
import { overviewPanel, summaryOf } from "./overview.js";
import { fetchRoute, routeLine } from "./route.js";
import { timelineOf } from "./timeline.js";
import { Viewport } from "./viewport.js";

/** In milliseconds. */
const PAUSE = 700;

export function announce(text, isError = false) {
  show(byId("notice"), html("span", { class: isError && "alarm" }, sentence(text)));
}

export class Session {
  /** @type {Fabric | undefined} */ fabric;
  /** @type {FabricMap | undefined} */ map;
  /** @type {Cursor | undefined} */ cursor;
  /** A device, a cable or nothing. */
  selection;
  viewport = new Viewport(byId("map"), byId("world"), (scale) => this.map?.setScale(scale));

  #wiring;
  #status;
  #details;
  #route;
  #isStale = false;
  #isHurried = false;
  #endPause = () => {};

  /** Polls for as long as the page is open, one round at a time. */
  async run() {
    document.addEventListener("visibilitychange", () => this.hurry());
    for (;;) {
      this.#isHurried = false;
      const start = performance.now();
      if (!document.hidden) this.#setOutage(await this.#poll().catch((error) => error));
      if (this.#isHurried) continue;
      // A large fabric must not spend its time on being looked at.
      const pause = Math.max(PAUSE, Math.min(3 * (performance.now() - start), 5000));
      await new Promise((resolve) => {
        this.#endPause = resolve;
        setTimeout(resolve, pause);
      });
    }
  }

  /** Has the next round begin at once. */
  hurry() {
    this.#isHurried = true;
    this.#endPause();
  }

  select(subject) {
    if (subject === this.selection) return;
    [this.selection, this.#details] = [subject, undefined];
    if (subject) this.cursor.rest(subject);
    const panel = byId("details");
    const hadFocus = panel.contains(document.activeElement);
    panel.replaceChildren();
    this.#render();
    if (hadFocus) panel.focus();
    this.hurry();
  }

  async #poll() {
    const status = await call("status", { brief: true });
    // In a container, the next daemon may have the same PID.
    if (this.#isStale || status.fabric.pid !== this.#status?.fabric.pid) {
      this.#adopt(await call("wiring"), status);
    }
    this.#status = status;
    this.fabric.readPorts(await call("ports"), performance.now());
    const subject = this.selection;
    const [{ faults }, timeline, why, route, details] = await Promise.all([
      call("fault_list"),
      call("timeline"),
      call("why"),
      fetchRoute(byId("from").value.trim(), byId("to").value.trim()),
      subject && fetchDetails(subject),
    ]);
    this.fabric.readFaults(faults);
    this.#route = route;
    if (subject === this.selection) this.#details = details;
    this.#render();
    show(byId("events"), timelineOf(timeline, why));
  }

  /** The first fabric, or another that has taken its name. */
  #adopt(wiring, status) {
    if (JSON.stringify(wiring) === this.#wiring) return;
    this.#wiring = JSON.stringify(wiring);
    [this.selection, this.#details, this.#route] = [];
    this.fabric = new Fabric(wiring);
    this.map = new FabricMap(byId("world"), this.fabric);
    this.cursor = new Cursor(this.map, this.viewport);
    this.viewport.fit();
    document.title = printable(`${status.fabric.name} – ibemu`);
    const devices = [...this.fabric.devices.values()];
    const option = (device) => html("option", { value: device.name });
    show(byId("device-names"), devices.map(option));
    show(byId("node-names"), devices.filter((device) => device.node).map(option));
  }

  #render() {
    const { fabric, selection } = this;
    this.map.update(
      selection,
      (this.#route?.hops ?? []).map((hop) => fabric.ports.get(hop.port)),
    );
    show(byId("summary"), summaryOf(fabric, this.#status));
    show(byId("route"), routeLine(this.#route));
    const close = html(
      "button",
      { class: "close", "data-action": "select", "aria-label": "Close" },
      "✕",
    );
    show(
      byId("details"),
      selection
        ? [close, detailsPanel(fabric, this.#status, selection, this.#details)]
        : overviewPanel(fabric, this.#status),
    );
  }

  /** What is on show stays through an outage, dimmed. */
  #setOutage(error) {
    if (error) announce(error.message, true);
    else if (this.#isStale) announce("");
    this.#isStale = document.body.classList.toggle("stale", Boolean(error));
  }
}
