// The queue and search views: a list of beliefs, with the selected fact beside it.

import { getJson } from "./api.js";
import {
  renderBar,
  formatProbability,
  formatCount,
  renderEmptyState,
  renderFactName,
  createElement,
  renderHeading,
  joinItems,
  renderStatusBadges,
  renderText,
  renderValue,
} from "./dom.js";
import { renderFactView } from "./fact.js";
import { PAGE_SIZE, createEventHandler, buildHash, buildFactHash, navigateTo, renderPager } from "./shell.js";

const MAX_HITS = 1000;
const isSameFact = (left, right) => left.entity === right.entity && left.key === right.key;
// In a route, `key` is the selected fact's key, and `only` is the queue's key filter.
const buildQueueRoute = ({ disputed, only, source }) => ({ view: "queue", disputed, only, source });
// Fetch one extra row to detect whether there is a next page.
const fetchQueuePage = ({ disputed, only, source, offset }) =>
  getJson("review", { disputed: Boolean(disputed), key: only, source, offset, limit: PAGE_SIZE + 1 });

export async function renderQueueView(route, account) {
  const [beliefs, counts] = await Promise.all([
    fetchQueuePage(route),
    getJson("review/counts", { disputed: Boolean(route.disputed), source: route.source }),
  ]);
  const kind = route.disputed ? "disputed" : "contested";
  const count = sumFactCounts(counts.filter(({ key }) => !route.only || key === route.only));
  const sourceHint = route.source && !beliefs.length && (await describeUnknownSource(route.source));
  const renderTab = (disputed, label) =>
    createElement(
      "a",
      { href: buildHash(buildQueueRoute({ ...route, disputed })), "aria-current": !disputed === !route.disputed },
      label,
    );
  return renderListView(route, account, beliefs, {
    title: route.disputed ? "Disputed facts" : "Contested facts",
    intro: route.disputed
      ? "Every fact on which a source dissents, however weakly."
      : "Close calls, with those first where a ruling helps most. Until then the store serves its best answer.",
    filters: renderFilterForm(route, counts),
    tabs: [
      createElement("nav.tabs", { "aria-label": "Queue" }, renderTab(null, "Contested"), renderTab(1, "All disputed")),
      createElement(
        "p.count",
        formatCount(count, `${kind} fact`),
        route.only && [" on ", renderText(route.only)],
        route.source && [" with ", renderText(route.source)],
      ),
    ],
    emptyState: renderEmptyState(
      `No ${route.offset ? "more " : ""}${kind} facts`,
      route.only || route.source
        ? [
            sourceHint || "None that match.",
            " See ",
            createElement("a", { href: buildHash(buildQueueRoute({ disputed: route.disputed })) }, "the whole queue"),
            ".",
          ]
        : [
            "Nothing here needs a ruling. Search for any belief, or see ",
            createElement("a", { href: "#sources" }, "how your sources are faring"),
            ".",
          ],
    ),
    getNextRoute: () =>
      findNextRoute(
        route,
        beliefs.findIndex((belief) => isSameFact(belief, route)),
      ),
  });
}

async function describeUnknownSource(name) {
  const isKnown = (await getJson("trust")).some(({ source }) => source.toLowerCase() === name.toLowerCase());
  const link = createElement("a", { href: "#sources" }, "the list of sources");
  return !isKnown && ["No source is named “", renderText(name), "”. Check its spelling in ", link, "."];
}

const sumFactCounts = (counts) => counts.reduce((sum, { facts }) => sum + facts, 0);

function renderFilterForm(route, counts) {
  const keyCounts =
    !route.only || counts.some(({ key }) => key === route.only) ? counts : [...counts, { key: route.only, facts: 0 }];
  const keySelect = createElement(
    "select",
    createElement("option", { value: "" }, `All keys (${sumFactCounts(counts)})`),
    keyCounts.map(({ key, facts }) =>
      createElement("option", { value: key, selected: key === route.only }, `${key} (${facts})`),
    ),
  );
  const sourceInput = createElement("input", {
    type: "search",
    dir: "auto",
    value: route.source,
    placeholder: "Any source",
  });
  return createElement(
    "form.filter",
    {
      onsubmit: createEventHandler(() =>
        navigateTo(buildQueueRoute({ ...route, only: keySelect.value, source: sourceInput.value.trim() })),
      ),
    },
    createElement("label", "Key", keySelect),
    createElement("label", "Source", sourceInput),
    createElement("button", "Filter"),
  );
}

/** Return the route to open after a ruling: the next fact, else the first remaining one, else the empty queue. */
async function findNextRoute(route, index) {
  for (const offset of new Set([route.offset + Math.max(index, 0), 0])) {
    const nextBelief = (await fetchQueuePage({ ...route, offset })).find(
      (belief) => !isSameFact(belief, route),
    );
    if (nextBelief)
      return { ...route, offset: offset - (offset % PAGE_SIZE), entity: nextBelief.entity, key: nextBelief.key };
  }
  return buildQueueRoute(route);
}

export async function renderSearchView(route, account) {
  const limit = Math.min(route.offset + PAGE_SIZE + 1, MAX_HITS);
  const hits = route.q ? await getJson("search", { q: route.q, limit, partial: true }) : [];
  return renderListView(route, account, hits.slice(route.offset), {
    title: ["Results for “", renderText(route.q), "”"],
    emptyState: renderEmptyState("No belief matches", "Try fewer words, or part of a name or a value."),
    getNextRoute: async () => route,
  });
}

async function renderListView(route, account, beliefs, { title, intro, filters, tabs, emptyState, getNextRoute }) {
  const list = [
    tabs,
    createElement(
      "ul.beliefs",
      beliefs.slice(0, PAGE_SIZE).map((belief) => createElement("li", renderBeliefLink(route, belief))),
    ),
    renderPager(route, beliefs.length > PAGE_SIZE),
  ];
  if (!route.entity || !route.key) {
    return createElement(
      "div",
      renderHeading(title),
      intro && createElement("p.intro", intro),
      filters,
      list,
      !beliefs.length && emptyState,
    );
  }
  return createElement(
    "div.split",
    createElement(
      "aside",
      { "aria-label": "Facts" },
      list,
      !beliefs.length && createElement("p.note", "Nothing is in this list."),
    ),
    createElement(
      "article",
      createElement("a.back", { href: buildFactHash(route, {}) }, "← ", title),
      await renderFactView(route, account, getNextRoute),
    ),
  );
}

export function renderBeliefLink(route, belief) {
  const alternatives = belief.alternatives.slice(0, 3);
  return createElement(
    "a.belief",
    { href: buildFactHash(route, belief), "aria-current": isSameFact(route, belief) },
    createElement("b", renderFactName(belief)),
    createElement(
      "span.versus",
      joinItems(
        [belief, ...alternatives].map(({ value }) => (value === "null" ? "No belief" : renderValue(value))),
        " or ",
      ),
    ),
    createElement(
      "span.state",
      renderStatusBadges(belief),
      createElement("small", `${formatProbability(belief.probability)} likely`),
      belief.denials.length > 0 && createElement("small", "denied by ", renderText(belief.denials[0].source)),
    ),
    renderBar([belief, ...alternatives].map((candidate) => candidate.probability)),
  );
}
