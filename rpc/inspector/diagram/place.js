// Gives the rows of `layers` their coordinates, and each edge its curve.

import { layers, mean } from "./layers.js";

export const HEIGHT = 28;
/** Labels are in a monospace font of 12 px, so that their widths are known without measuring. */
const LETTER = 7.25;
const ROW_GAP = 48;
const MARGIN = 24;
const ROUNDS = 24;

const widthOf = (state) => [...state].reduce((sum, letter) => sum + (letter > "\u2e80" ? 2 : 1) * LETTER, 16);
const gapBetween = (a, b) => (a.width + b.width) / 2 + (a.state && b.state ? 10 : a.state || b.state ? 22 : 16);

/** Puts a row's nodes as near to where they are wanted as their order and widths allow. */
function settle(row, wanted) {
  let offset = 0;
  const blocks = [];
  row.forEach((node, index) => {
    offset += index && gapBetween(row[index - 1], node);
    let block = [{ node, offset, start: wanted(node) - offset }];
    const startOf = (members) => mean(members.map(({ start }) => start));
    while (blocks.length && blocks.at(-1).start > startOf(block)) block = [...blocks.pop().block, ...block];
    blocks.push({ block, start: startOf(block) });
  });
  for (const { block, start } of blocks) for (const { node, offset } of block) node.x = start + offset;
}

function spread(rows) {
  for (const node of rows.flat()) {
    Object.assign(node, {
      width: node.state ? widthOf(node.state) : 0,
      y: MARGIN + HEIGHT / 2 + node.rank * (HEIGHT + ROW_GAP),
    });
  }
  for (const row of rows) settle(row, () => 0);
  const amidNeighbours = (node) => mean([node, ...node.above, ...node.below].map(({ x }) => x));
  for (let round = 0; round < ROUNDS; round++) for (const row of rows) settle(row, amidNeighbours);
  const left = Math.min(...rows.flat().map(({ x, width }) => x - width / 2));
  for (const node of rows.flat()) node.x += 8 - left;
}

/** Spreads the ends of edges along the top and bottom of each state. All that arrive on one side share one arrow. */
function ports(edges) {
  const ends = edges.flatMap((edge) => [
    { edge, name: "startX", node: edge.route[0], isBelow: edge.isDown, towards: edge.route[1].x, group: edge },
    { edge, name: "endX", node: edge.route.at(-1), isBelow: !edge.isDown, towards: edge.route.at(-2).x, group: "in" },
  ]);
  for (const side of Map.groupBy(ends, ({ node, isBelow }) => `${isBelow} ${node.state}`).values()) {
    const towards = (group) => mean(group.map((end) => end.towards));
    const groups = [...Map.groupBy(side, ({ group }) => group).values()].sort((a, b) => towards(a) - towards(b));
    const { x, width } = side[0].node;
    const gap = Math.min(16, (width - 8) / groups.length);
    groups.forEach((group, index) => {
      for (const { edge, name } of group) edge[name] = x + (index - (groups.length - 1) / 2) * gap;
    });
  }
}

function curve({ route, isDown, startX, endX }) {
  const half = ((isDown ? 1 : -1) * HEIGHT) / 2;
  const tip = Math.sign(half) * 7;
  let [x, y] = [startX, route[0].y + half];
  let line = `M${x} ${y}`;
  for (const node of route.slice(1)) {
    const [toX, toY] = node.state ? [endX, node.y - half - tip] : [node.x, node.y - half];
    line += `C${x} ${(y + toY) / 2} ${toX} ${(y + toY) / 2} ${toX} ${toY}`;
    [x, y] = [toX, node.state ? toY : node.y + half];
    line += `V${y}`;
  }
  return { line, arrow: `M${x - 4} ${y}h8l-4 ${tip}z` };
}

export function place(graph) {
  const { rows, edges } = layers(graph);
  spread(rows);
  ports(edges);
  const nodes = rows.flat();
  return {
    states: nodes.filter(({ state }) => state),
    edges: edges.map((edge) => ({ ...edge, ...curve(edge) })),
    width: Math.ceil(Math.max(...nodes.map(({ x, width }) => x + width / 2)) + 8),
    height: nodes.at(-1).y + HEIGHT / 2 + 8,
  };
}
