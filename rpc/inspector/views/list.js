// A searchable, paged list. It reads a bounded stretch of the server's list, and says so when there is more.

import { statesOf } from "../diagram/parse.js";
import { h } from "../dom.js";
import { callout, link, sentence, table } from "../parts.js";
import { current, href, refine } from "../routes.js";

const ROWS = 50;
const SEARCHED_ROWS = 200;
/** A page that the server has filtered may have cost it 1,000 rows. */
const MOST_CALLS = { listing: 3, searching: 10 };
const TYPING_MS = 200;
let typing;

/** About a screenful from `cursor` on. The server's pages can be short, and a search thins them out. */
export async function gather(fetchPage, cursor, isMatch) {
  const found = { items: [], nextCursor: cursor, searched: 0 };
  const most = isMatch ? MOST_CALLS.searching : MOST_CALLS.listing;
  for (let calls = 0; calls < most && found.items.length < ROWS; calls++) {
    const page = await fetchPage({
      cursor: found.nextCursor,
      limit: isMatch ? SEARCHED_ROWS : ROWS - found.items.length,
    });
    found.items.push(...page.items.filter(isMatch ?? Boolean));
    found.searched += page.items.length;
    found.nextCursor = page.nextCursor;
    if (!page.nextCursor) break;
  }
  return found;
}

export function pager(query, { nextCursor, searched }) {
  const to = (cursor) => href(current().path, { ...query, cursor });
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    query.cursor && link(to(), "← Newest"),
    query.q && nextCursor && h("span.quiet", `Searched ${searched.toLocaleString("en")}, and there are older ones.`),
    nextCursor && link(to(nextCursor), query.q ? "Search older →" : "Older →"),
  );
}

const textsOf = (value) =>
  value instanceof Object || JSON.isRawJSON(value) ? Object.values(value).flatMap(textsOf) : [value];

function matcher(search) {
  const terms = search.toLowerCase().split(/\s+/);
  return (item) => {
    const text = textsOf(item).join("\n").toLowerCase();
    return terms.every((term) => text.includes(term));
  };
}

function filterForm(list, { query, kinds }, items) {
  const apply = (form) => refine(Object.fromEntries(new FormData(form)));
  function oninput({ currentTarget: form, target }) {
    // One kind's states mean nothing for another.
    if (target.name === "kind" && form.elements.state) form.elements.state.value = "";
    clearTimeout(typing);
    typing = setTimeout(() => form.isConnected && apply(form), TYPING_MS);
  }
  function select(name, label, values, any) {
    const option = (value) => h("option", { key: value, value, selected: value === query[name] }, value);
    const options = [...new Set([...values, query[name]])].filter(Boolean).sort();
    return h("select", { key: name, name, "aria-label": label }, h("option", { value: "" }, any), options.map(option));
  }
  const field = ([name, { label, ...rest }]) => h("label", label, h("input", { name, value: query[name], ...rest }));

  const diagram = kinds.find(({ kind }) => kind === (list.kind ?? query.kind))?.diagram ?? "";
  // An embedder's kind declares no states, so its rows add theirs.
  const states = [...statesOf(diagram), ...items.map((item) => item.state)];
  const fields = Object.entries(list.fields ?? {});
  return h(
    "form.filters",
    { role: "search", autocomplete: "off", oninput, onsubmit: (event) => event.preventDefault() },
    h("input", { type: "search", name: "q", value: query.q, placeholder: "Search", "aria-label": "Search" }),
    list.selects?.(kinds).map((spec) => select(...spec)),
    list.hasStates && select("state", "State", states, "Any state"),
    fields.length > 0 &&
      h(
        "details",
        { open: fields.some(([name]) => query[name]) },
        h("summary", "More filters"),
        h("div", fields.map(field)),
      ),
  );
}

async function find(list, query) {
  const search = query.q?.trim();
  const [page, exact] = await Promise.all([
    gather((paging) => list.fetch(paging, query), query.cursor, search ? matcher(search) : undefined),
    search && !query.cursor ? list.exact?.(search, query) : undefined,
  ]);
  // An exact id is found however old it is.
  const items = [exact ?? [], page.items].flat();
  return { ...page, items: [...new Map(items.map((item) => [list.keyOf(item), item])).values()] };
}

export async function listView(list, route) {
  const { query } = route;
  // A filter that is refused must leave its field there to be put right.
  const page = await find(list, query).catch((error) => {
    if (!["bad_request", "too_large", "not_found"].includes(error.code)) throw error;
    return { items: [], problem: sentence(error.message) };
  });
  const isNarrowed = Object.keys(query).length > 0;
  const none = page.nextCursor ? "Nothing matches so far." : isNarrowed ? "Nothing matches." : list.empty;
  const empty = page.problem ? callout("warn", page.problem) : h("p.empty", none);
  const rows = page.items.length ? table(list.columns, page.items, list.keyOf) : empty;
  return {
    title: list.title,
    content: [h("h1", list.title), filterForm(list, route, page.items), rows, pager(query, page)],
  };
}
