// A machine's history on a time line, newest first.

import { h } from "../dom.js";
import { clock, quiet, toneOf } from "../parts.js";

const SHOWN = 12;
const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });

function span(ms) {
  const [unit, length] = UNITS.find(([, length]) => ms >= length) ?? ["ms", 1];
  return `${Math.round(ms / length)} ${unit}`;
}

export function timeLine(history, isCut) {
  if (!history.length) return h("p.quiet", "Its history has been pruned.");
  function step(index) {
    const { to, cause, at } = history[index];
    const lasted = Date.parse(history[index + 1]?.at) - Date.parse(at);
    return h(
      `li.${toneOf(to)}`,
      { key: index },
      h("span", h("strong", to), quiet(` after “${cause}”`, lasted > 0 && `, for ${span(lasted)}`)),
      h("time.quiet", { datetime: at, title: at }, clock(at)),
    );
  }
  const steps = [...history.keys()].reverse().map(step);
  const earlier = steps.splice(SHOWN);
  const summary = `${earlier.length} earlier${isCut ? ", and there are more" : ""}`;
  return [
    h("ol.time-line", steps),
    earlier.length > 0 && h("details", h("summary", summary), h("ol.time-line", earlier)),
  ];
}
