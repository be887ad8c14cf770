import { bytes, count, duration, find, html } from "./dom.js";
import { drawFlow } from "./flow.js";
import { drawPlot } from "./plot.js";

/**
 * @typedef {{kind: "source"|"sink", name: string, type: string, topics: string[], missing: string[],
 *   lastError: string, lastErrorAt: number, rate: number, delivered: number, dropped: number, errors: number,
 *   files: number, deadLetters: number, offsetsLost: number, lag: number, hasLag: boolean, lagHistory: number[],
 *   lagSeconds: number, heldSeconds: number, partitions: number, lastCommit: number,
 *   tables?: {name: string, behindSeconds: number}[]}} Component
 * @typedef {{agent: string, version: string, started: number, now: number, times: number[],
 *   components: Component[]}} State
 */

/** @type {State|undefined} */
let latest;

/** @param {string} tone @param {string} text */
function showHealth(tone, text) {
  const health = find("#health");
  health.className = tone;
  if (health.textContent !== text) health.textContent = text; // screen readers announce each change
  document.body.classList.toggle("stale", tone === "gone");
}

/** @param {State} state */
function draw(state) {
  document.title = `${state.agent} · sluice`;
  const uptime = duration((state.now - state.started) / 1000);
  find("#agent").replaceChildren(html("b", "", state.agent), ` · ${state.version} · up ${uptime}`);
  const sources = state.components.filter((c) => c.kind === "source");
  const sinks = state.components.filter((c) => c.kind === "sink");
  // Show or hide both before measuring either: they share a row.
  const backlogs = sources.filter((c) => c.hasLag);
  find("#backlog").hidden = backlogs.length === 0;
  find("#lag").hidden = sinks.length === 0;
  drawPlot(find("#backlog .plot"), state.times, backlogs, bytes);
  drawPlot(find("#lag .plot"), state.times, sinks, count);
  drawFlow(sources, sinks, state.now);
}

async function refresh() {
  try {
    const response = await fetch("page/state", { signal: AbortSignal.timeout(5000) });
    latest = /** @type {State} */ (await response.json());
  } catch {
    showHealth("gone", latest ? `No answer since ${new Date(latest.now).toLocaleTimeString()}` : "No answer");
    return;
  } finally {
    setTimeout(refresh, 2000);
  }
  const waiting = latest.components.filter((c) => c.missing.length > 0).length;
  if (latest.components.length === 0) showHealth("bad", "Starting");
  else if (waiting > 0) showHealth("bad", `${waiting} of ${latest.components.length} not ready`);
  else showHealth("good", "Ready");
  // Redrawing would take away an error that someone is about to copy.
  if (!getSelection()?.toString()) draw(latest);
}

addEventListener("resize", () => latest && draw(latest));
refresh();
