// A machine's diagram, with its state lit and the way that it came in bold. The causes of the transitions would not
// fit on a dense one, so they are listed under it, for one state at a time.

import { h, patch, svg } from "../dom.js";
import { facts, toneOf } from "../parts.js";
import { parse } from "./parse.js";
import { HEIGHT, place } from "./place.js";

/** Below this the labels cannot be read, so the diagram scrolls instead. */
const SMALLEST_SCALE = 0.72;
/** The state that the reader points at or has focused. It outlasts a refresh. */
let picked = {};

function drawing(machine, graph, layout, shown, pick) {
  const visited = new Set(machine.history.map(({ to }) => to));
  const taken = new Set(machine.history.map(({ from, to }) => `${from}\n${to}`));
  function weight({ from, to }) {
    if (from === shown.state && shown.isPicked) return "picked";
    if (taken.has(`${from}\n${to}`)) return "taken";
    return from === shown.state ? "next" : "possible";
  }
  const edges = Object.groupBy(layout.edges, weight);
  const edge = ({ line, arrow }) => [svg("path.line", { d: line }), svg("path.arrow", { d: arrow })];

  function node({ state, x, y, width }) {
    const isCurrent = state === machine.state;
    const look = isCurrent ? `current.${toneOf(state)}` : visited.has(state) ? "visited" : "unvisited";
    const [enter, leave] = [(event) => pick(event, state), (event) => pick(event, null)];
    const handlers = { onpointerenter: enter, onfocus: enter, onpointerleave: leave, onblur: leave };
    return svg(
      `g.state.${look}`,
      { key: state, tabindex: 0, role: "img", "aria-label": state, "aria-current": isCurrent && "true", ...handlers },
      graph.starts.includes(state) && svg("path.start", { d: `M${x - width / 2 + 5} ${y - HEIGHT / 2 - 8}h8l-4 7z` }),
      svg("rect", { x: x - width / 2, y: y - HEIGHT / 2, width, height: HEIGHT, rx: 7 }),
      svg("text", { x, y }, state),
    );
  }

  const { width, height } = layout;
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": `The states of a ${machine.kind}` },
    ["possible", "next", "taken", "picked"].map((name) =>
      svg(`g.edges.${name}`, { key: name }, edges[name]?.map(edge)),
    ),
    layout.states.map(node),
  );
}

function caption(graph, state) {
  const exits = graph.edges.filter(({ from }) => from === state).map(({ to, causes }) => [`→ ${to}`, causes]);
  const lead = exits.length
    ? ["From ", h("strong", state), ", on these events:"]
    : ["The diagram ends at ", h("strong", state), "."];
  return h("figcaption", h("p", lead), facts(exits));
}

export function diagram(machine) {
  const graph = parse(machine.diagram);
  if (!graph.states.includes(machine.state)) graph.states.push(machine.state);
  const layout = place(graph);

  function pick({ currentTarget }, state) {
    picked = { id: machine.id, state };
    patch(currentTarget.closest("figure"), figure());
  }

  function figure() {
    const state = picked.id === machine.id ? picked.state : null;
    const shown = { state: state ?? machine.state, isPicked: Boolean(state) };
    // An empty drawing holds the least width, since the policy allows no style attribute.
    const strut = svg("svg.strut", {
      key: "strut",
      width: layout.width * SMALLEST_SCALE,
      height: 0,
      "aria-hidden": "true",
    });
    const canvas = h("div.canvas", h("div", strut, drawing(machine, graph, layout, shown, pick)));
    return h("figure.diagram", canvas, caption(graph, shown.state));
  }

  return figure();
}
