// Making and updating elements. Every string becomes a text node or an attribute's value, and never markup.

const HANDLERS = [
  "onclick",
  "oninput",
  "onchange",
  "onsubmit",
  "onfocus",
  "onblur",
  "onpointerenter",
  "onpointerleave",
];
/** Control characters, and those that reorder the text around them. */
const UNSAFE = /(?![\t\n]|\r\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

export const plain = (text) => String(text).replace(UNSAFE, (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`);

const isShown = (value) => value !== undefined && value !== null && value !== false;

function make(create, selector, parts) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const properties = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(properties).filter(([, value]) => isShown(value))) {
    if (HANDLERS.includes(name)) element[name] = value;
    else element.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  for (const child of parts.flat(Infinity).filter(isShown))
    element.append(child instanceof Node ? child : plain(child));
  return element;
}

/** `h("a.quiet", { href }, "text")`. The properties are optional, and children that are null or false are left out. */
export const h = (selector, ...parts) => make((tag) => document.createElement(tag), selector, parts);

export const svg = (selector, ...parts) =>
  make((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, parts);

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/** Gives `parent` these children, reusing the nodes it has, so that focus, selection and scrolling survive. */
export function render(parent, ...children) {
  patchChildren(parent, h("div", children));
}

export function patch(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // Whether a disclosure is open is the reader's choice.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patchChildren(old, fresh);
}

function patchChildren(parent, fresh) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = [...fresh.childNodes].map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old) patch(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
