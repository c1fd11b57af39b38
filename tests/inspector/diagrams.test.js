// The layout of diagrams, as the browser draws it.

import assert from "node:assert/strict";

import { scenarios } from "./rig.js";

const scenario = scenarios();

/** Seeded. They have cycles, islands and several starts, as an embedder's may. */
function randomKinds() {
  let seed = 1;
  const below = (bound) => (seed = (seed * 48_271) % 2_147_483_647) % bound;
  return Array.from({ length: 30 }, (_, index) => {
    const state = () => `state_${"x".repeat(below(2) * 12)}${below(1 + (index >> 1))}`;
    const pairs = Array.from({ length: index * 2 }, () => [state(), state()]).filter(([from, to]) => from !== to);
    const lines = [`[*] --> ${state()}`, `[*] --> ${state()}`, ...pairs.map(([from, to]) => `${from} --> ${to}: go`)];
    return { kind: `random ${index}`, diagram: [...new Set(lines)].join("\n") };
  });
}

scenario(
  "in every kind's diagram, and in random ones, no states overlap, and no transition runs through a state",
  async (rig) => {
    await rig.serve();
    const page = await rig.open();
    const kinds = (await rig.call("machines.kinds")).items.filter(({ diagram }) => diagram.includes("-->"));
    assert.ok(kinds.length > 5);
    for (const { kind, diagram } of [...kinds, ...randomKinds()]) {
      const found = await page.evaluate(async (text) => {
        const draw = await import("./diagram/draw.js");
        const figure = draw.diagram({ id: "0", state: /--> (.*)/.exec(text)[1], history: [], diagram: text });
        document.body.append(figure);
        const [boxes, lines] = [
          [...figure.querySelectorAll("rect")].map((rect) => rect.getBBox()),
          figure.querySelectorAll(".line"),
        ];
        const isIn = ({ x, y }, box) =>
          x > box.x && x < box.x + box.width && y > box.y + 1 && y < box.y + box.height - 1;
        const pointsOf = (line) =>
          Array.from({ length: 100 }, (_, at) => line.getPointAtLength((line.getTotalLength() * at) / 100));
        const corners = boxes.map(({ x, y }) => ({ x: x - 0.1, y: y + 5 }));
        const clashes = [...corners, ...[...lines].flatMap(pointsOf)].filter((point) =>
          boxes.some((box) => isIn(point, box)),
        );
        const spills = [...figure.querySelectorAll("text")].filter(
          (label, index) => label.getBBox().width > boxes[index].width,
        );
        figure.remove();
        return { lines: lines.length, clashes: clashes.length, spills: spills.length };
      }, diagram);
      assert.deepEqual(found, { lines: diagram.match(/--> .*:/g)?.length ?? 0, clashes: 0, spills: 0 }, kind);
    }
  },
);
