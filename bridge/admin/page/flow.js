import { bytes, count, duration, find, html, svg } from "./dom.js";

/** @typedef {import("./main.js").Component} Component */

/** @param {string} label @param {string} value @param {boolean} [alarming] @returns {HTMLElement} */
function figure(label, value, alarming = false) {
  return html("div", alarming ? "alarming" : "", html("dt", "", label), html("dd", "", value));
}

const shownTables = 5;

/** The tables that are furthest behind. @param {Component} c @returns {HTMLElement[]} */
function tableFigures(c) {
  const tables = [...(c.tables ?? [])].sort((a, b) => b.behindSeconds - a.behindSeconds);
  const list = tables.slice(0, shownTables).map(({ name, behindSeconds }) =>
    figure(`table ${name}`, behindSeconds > 0 ? `${duration(behindSeconds)} behind` : "up to date", behindSeconds >= 300));
  if (tables.length > shownTables) list.push(figure("more tables", count(tables.length - shownTables)));
  return list;
}

/** @param {Component} c @param {number} now @returns {HTMLElement[]} */
function figures(c, now) {
  const list = [figure(c.kind === "sink" ? "stored" : "delivered", count(c.delivered))];
  if (c.kind === "sink") {
    list.push(
      figure("files", count(c.files)),
      figure("partitions", count(c.partitions)),
      figure("lag", duration(c.lagSeconds)),
      figure("committed", c.lastCommit ? `${duration(now / 1000 - c.lastCommit)} ago` : "not yet"),
      ...tableFigures(c),
    );
  } else {
    if (c.hasLag) list.push(figure("backlog", bytes(c.lag)));
    if (!c.dropped) list.push(figure("dropped", "0"));
  }
  /** @type {[string, number][]} */
  const troubles = [["dropped", c.dropped], ["errors", c.errors], ["dead letters", c.deadLetters], ["offsets lost", c.offsetsLost]];
  for (const [label, n] of troubles) if (n > 0) list.push(figure(label, count(n), true));
  if (c.heldSeconds >= 10) list.push(figure("held by a transaction", duration(c.heldSeconds), true));
  return list;
}

/** @param {Component} c @param {number} now @returns {HTMLElement} */
function card(c, now) {
  const ready = c.missing.length === 0;
  const element = html("article", `card ${ready ? "good" : "bad"}`,
    html("div", "title",
      html("h3", "", c.name),
      html("span", "type", c.type),
      html("span", "rate", html("b", "", count(c.rate)), " events/s")),
    html("dl", "", ...figures(c, now)));
  if (!ready) element.append(html("p", "note missing", html("b", "", "Not ready"), c.missing.join("\n")));
  if (c.lastError && !c.missing.includes(c.lastError)) {
    const age = duration((now - c.lastErrorAt) / 1000);
    element.append(html("p", "note", html("b", "", `Latest error, ${age} ago`), c.lastError));
  }
  return element;
}

/** @param {HTMLElement} from @param {HTMLElement} to @param {Component} c @returns {SVGElement} */
function link(from, to, c) {
  const origin = find("#flow").getBoundingClientRect();
  const a = from.getBoundingClientRect(), b = to.getBoundingClientRect();
  const x1 = a.right - origin.left, y1 = a.top + a.height / 2 - origin.top;
  const x2 = b.left - origin.left, y2 = b.top + b.height / 2 - origin.top;
  const middle = (x1 + x2) / 2;
  return svg("path", {
    d: `M${x1},${y1} C${middle},${y1} ${middle},${y2} ${x2},${y2}`,
    class: c.missing.length > 0 ? "blocked" : c.rate > 0 ? "moving" : "",
  });
}

/** @param {string} selector @param {HTMLElement[]} cards @param {string} none */
function fill(selector, cards, none) {
  find(selector).replaceChildren(...(cards.length > 0 ? cards : [html("p", "none", none)]));
}

/** @param {Component[]} sources @param {Component[]} sinks @param {number} now */
export function drawFlow(sources, sinks, now) {
  const names = new Set([...sources, ...sinks].flatMap((c) => c.topics));
  const topics = new Map([...names].map((name) => [name, html("div", "topic", name)]));
  const from = sources.map((c) => card(c, now)), to = sinks.map((c) => card(c, now));
  fill("#sources", from, "This agent runs no source.");
  fill("#topics", [...topics.values()], "No topic.");
  fill("#sinks", to, "This agent runs no sink.");
  find("#links").replaceChildren(...[...topics].flatMap(([name, topic]) => [
    ...sources.flatMap((c, i) => (c.topics.includes(name) ? [link(from[i], topic, c)] : [])),
    ...sinks.flatMap((c, i) => (c.topics.includes(name) ? [link(topic, to[i], c)] : [])),
  ]));
}
