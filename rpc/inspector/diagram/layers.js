// Sorts a machine's states into rows, so that most transitions lead down and few of them cross.

const SWEEPS = 8;

const sum = (numbers) => numbers.reduce((total, next) => total + next, 0);
export const mean = (numbers) => sum(numbers) / numbers.length;

/** The states in the order that work passes them. */
function flowOrder({ starts, states, edges }) {
  const order = new Set();
  /** Lower comes first, and each number only breaks a tie in those before it. */
  function cost(state) {
    const waysIn = edges.filter(({ to }) => to === state);
    const inFromLater = waysIn.filter(({ from }) => !order.has(from)).length;
    const outToLater = edges.filter(({ from, to }) => from === state && !order.has(to)).length;
    const isReached = inFromLater < waysIn.length;
    return [!starts.includes(state), !isReached, inFromLater > 0, -Math.min(outToLater, 2), inFromLater, waysIn.length];
  }
  const isLower = (a, b) => a.map((part, index) => part - b[index]).find(Boolean) < 0;
  while (order.size < states.length) {
    const left = states.filter((state) => !order.has(state)).map((state) => ({ state, cost: cost(state) }));
    order.add(left.reduce((best, next) => (isLower(next.cost, best.cost) ? next : best)).state);
  }
  return [...order];
}

function ranksOf(graph) {
  const ranks = new Map();
  for (const state of flowOrder(graph)) {
    // Below all that it is joined to either way, since no edge can run within a row.
    const joined = graph.edges.flatMap(({ from, to }) => (to === state ? [from] : from === state ? [to] : []));
    ranks.set(state, Math.max(0, ...joined.map((other) => (ranks.get(other) ?? -1) + 1)));
  }
  return ranks;
}

/** How often the edges of two nodes cross, if `left` is left of `right`. */
function crossings(left, right) {
  let count = 0;
  for (const side of ["above", "below"]) {
    for (const a of left[side]) for (const b of right[side]) count += a.index > b.index;
  }
  return count;
}

const crossingsIn = (row) => sum(row.flatMap((left, at) => row.slice(at + 1).map((right) => crossings(left, right))));
const number = (row) => row.forEach((node, index) => (node.index = index));

function swapNeighbours(row) {
  for (let at = 1; at < row.length; at++) {
    const [left, right] = [row[at - 1], row[at]];
    if (crossings(right, left) < crossings(left, right)) [row[at - 1], row[at]] = [right, left];
  }
  number(row);
}

/** Moves each node towards the middle of its neighbours, row by row, and keeps the order with the fewest crossings. */
function untangle(rows) {
  rows.forEach(number);
  let best = { count: Infinity };
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const [order, side] = sweep % 2 ? [rows.toReversed(), "below"] : [rows, "above"];
    for (const row of order) {
      const pull = (node) => (node[side].size ? mean([...node[side]].map(({ index }) => index)) : node.index);
      row.sort((a, b) => pull(a) - pull(b));
      number(row);
    }
    for (let pass = 0; pass < SWEEPS; pass++) order.forEach(swapNeighbours);
    const count = sum(rows.map(crossingsIn));
    if (count < best.count) best = { count, rows: rows.map((row) => [...row]) };
  }
  return best.rows;
}

/**
 * Gives `rows` of nodes, and each edge with its `route` through them. A node is a state, or a point that edges pass.
 * Edges that reach one state from the same side share their points, which is what keeps a dense machine legible.
 */
export function layers(graph) {
  const [ranks, rows, nodes] = [ranksOf(graph), [], new Map()];
  function nodeAt(rank, target) {
    const key = `${rank} ${target}`;
    if (!nodes.has(key)) {
      nodes.set(key, { rank, state: ranks.get(target) === rank ? target : null, above: new Set(), below: new Set() });
      (rows[rank] ??= []).push(nodes.get(key));
    }
    return nodes.get(key);
  }
  for (const [state, rank] of ranks) nodeAt(rank, state);
  const edges = graph.edges.map((edge) => {
    const [first, last] = [ranks.get(edge.from), ranks.get(edge.to)];
    const [route, step] = [[nodeAt(first, edge.from)], Math.sign(last - first)];
    for (let rank = first + step; rank !== last + step; rank += step) {
      route.push(nodeAt(rank, edge.to));
      const [upper, lower] = step > 0 ? route.slice(-2) : route.slice(-2).reverse();
      upper.below.add(lower);
      lower.above.add(upper);
    }
    return { ...edge, route, isDown: step > 0 };
  });
  return { rows: untangle(rows), edges };
}
