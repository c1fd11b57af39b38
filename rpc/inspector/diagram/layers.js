// Sorts a machine's states into rows, so that most transitions lead down and few of them cross.

const SWEEPS = 8;

export const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;

/** The states in the order that work passes them: each next one has the fewest ways in that are still to come. */
function flowOrder({ starts, states, edges }) {
  const [order, sources] = [new Set(), Map.groupBy(edges, ({ to }) => to)];
  function cost(state) {
    const ways = sources.get(state) ?? [];
    const toCome = ways.filter(({ from }) => !order.has(from)).length;
    if (starts.includes(state)) return -1 / (1 + toCome);
    return toCome === ways.length ? Number.MAX_VALUE : toCome * states.length + ways.length;
  }
  while (order.size < states.length) {
    const left = states.filter((state) => !order.has(state));
    order.add(left.reduce((best, state) => (cost(state) < cost(best) ? state : best)));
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

function crossings(rows) {
  let count = 0;
  for (const row of rows) {
    const links = row.flatMap((node) => [...node.below].map((lower) => [node.index, lower.index]));
    for (const [a, b] of links) count += links.filter(([c, d]) => a < c && b > d).length;
  }
  return count;
}

/** Moves each node towards the middle of its neighbours, row by row, and keeps the order with the fewest crossings. */
function untangle(rows) {
  const number = (row) => row.forEach((node, index) => (node.index = index));
  rows.forEach(number);
  let best = { count: Infinity };
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const [order, side] = sweep % 2 ? [rows.toReversed(), "below"] : [rows, "above"];
    for (const row of order) {
      const pull = (node) => (node[side].size ? mean([...node[side]].map(({ index }) => index)) : node.index);
      row.sort((a, b) => pull(a) - pull(b));
      number(row);
    }
    const count = crossings(rows);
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
