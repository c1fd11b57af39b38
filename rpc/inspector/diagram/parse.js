// Reads the Mermaid text that the server writes: `[*] --> start` and `from --> to: cause, cause`.

export function parse(text) {
  const [starts, edges] = [[], []];
  for (const line of text.split("\n")) {
    const [, from, to, causes] = /^\s*(.+?) --> (.+?)(?:: (.*))?$/.exec(line) ?? [];
    if (from === "[*]") starts.push(to);
    else if (from && from !== to) edges.push({ from, to, causes: causes ?? "" });
  }
  return { starts, edges, states: [...new Set([...starts, ...edges.flatMap(({ from, to }) => [from, to])])] };
}

export const statesOf = (text) => parse(text).states;
