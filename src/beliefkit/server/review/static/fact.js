// The fact view: its evidence, what would change the verdict, and its timeline.

import { getJson } from "./api.js";
import { renderPremiseItem, renderViolationItem } from "./dependencies.js";
import {
  renderBadge,
  renderBar,
  formatProbability,
  formatCount,
  renderFactName,
  createElement,
  renderHeading,
  joinItems,
  renderStatusBadges,
  renderText,
  renderTime,
  formatTrackRecord,
  renderValue,
} from "./dom.js";
import { createRulingControls } from "./ruling.js";
import { buildHash } from "./shell.js";

const MAX_VISIBLE_ITEMS = 6;

/** Render the fact in `route`. `getNextRoute` returns the route to open after a ruling. */
export async function renderFactView(route, account, getNextRoute) {
  const fact = { entity: route.entity, key: route.key };
  const ignoreNotFound = (error) => (error.code === "not_found" ? null : Promise.reject(error));
  const [explanation, periods, schema] = await Promise.all([
    getJson("why", fact).catch(ignoreNotFound),
    getJson("history", fact),
    getJson("schema", { key: fact.key }).catch(ignoreNotFound),
  ]);
  if (!explanation) {
    return [
      renderHeading(renderFactName(fact)),
      createElement("p.verdict", "The store has no such fact. It was forgotten, or the address is wrong."),
    ];
  }
  const { previousExplanation, noteField, renderRuleButton, rulingForm, withdrawButton } = createRulingControls(
    route,
    explanation,
    schema,
    account,
    getNextRoute,
  );
  const previousClaimKeys =
    previousExplanation &&
    new Set(previousExplanation.values.flatMap((candidate) => candidate.sources.map(getClaimKey)));
  const isNew = (backing) => Boolean(previousClaimKeys) && !previousClaimKeys.has(getClaimKey(backing));
  const previousDenialKeys = previousExplanation && new Set(previousExplanation.denials.map(getClaimKey));
  const isNewDenial = (denial) => Boolean(previousDenialKeys) && !previousDenialKeys.has(getClaimKey(denial));
  const denials = explanation.denials.toReversed().toSorted((left, right) => isNewDenial(right) - isNewDenial(left));
  return [
    renderHeading(renderFactName(explanation)),
    createElement(
      "p.verdict",
      explanation.belief
        ? [
            "Believed: ",
            createElement("b", renderValue(explanation.belief.value)),
            explanation.belief.valid_until && [" until ", renderTime(explanation.belief.valid_until)],
            " ",
            renderStatusBadges(explanation.belief),
          ]
        : "No belief.",
    ),
    createElement("p.intro", renderText(explanation.reason)),
    explanation.ruling &&
      createElement(
        "p.intro.total.ruled",
        createElement(
          "span",
          "Ruled by ",
          renderText(explanation.ruling.source),
          " on ",
          renderTime(explanation.ruling.observed_at),
          explanation.ruling.summary ? [": ", createElement("q", renderText(explanation.ruling.summary))] : ".",
          " ",
          Boolean(previousExplanation) &&
            previousExplanation.ruling?.recorded_at !== explanation.ruling.recorded_at &&
            renderBadge("bad", "new"),
        ),
        withdrawButton,
      ),
    explanation.violations.length > 0 &&
      createElement(
        "section",
        createElement("h2", "Violated constraints"),
        renderCollapsibleList("ul.steps.violations", explanation.violations.map(renderViolationItem), "more"),
      ),
    explanation.premises.length > 0 &&
      createElement(
        "section",
        createElement("h2", "Premises"),
        renderCollapsibleList("ul.steps.premises", explanation.premises.map(renderPremiseItem), "more"),
      ),
    denials.length > 0 &&
      createElement(
        "section",
        createElement("h2", "Denials"),
        renderCollapsibleList(
          "ul.steps.denials",
          denials.map((denial) => renderDenialItem(denial, isNewDenial(denial))),
          "more",
        ),
      ),
    noteField,
    createElement("h2.unseen", "Evidence"),
    createElement(
      "div.candidates",
      explanation.values.map((candidate, index) =>
        renderCandidateCard(explanation, candidate, `value-${index}`, isNew, renderRuleButton),
      ),
    ),
    rulingForm,
    explanation.belief?.members.length > 0 &&
      createElement(
        "section",
        createElement("h2", "Members"),
        renderCollapsibleList("ul.steps.members", explanation.belief.members.map(renderMemberItem), "more"),
      ),
    createElement(
      "div.afterword",
      createElement(
        "section",
        createElement("h2", "What would change this"),
        createElement(
          "ul.steps",
          explanation.would_change.map((step) => createElement("li", renderText(step))),
        ),
      ),
      createElement(
        "section",
        createElement("h2", "Timeline"),
        renderCollapsibleList("ol.timeline", periods.map(renderPeriodItem).reverse(), "earlier"),
      ),
    ),
    explanation.earlier_claims.length > 0 &&
      createElement(
        "details",
        createElement("summary", "Latest claims that have no vote now"),
        createElement("ul.steps", explanation.earlier_claims.map(renderClaimItem).reverse()),
      ),
  ];
}

const getClaimKey = ({ source, value, confidence, valid_from, valid_until, summary }) =>
  JSON.stringify([source, value, confidence, valid_from, valid_until, summary]);
const renderSourceLink = (name) => createElement("a", { href: buildHash({ view: "sources", name }) }, renderText(name));

function renderCollapsibleList(selector, items, label) {
  const hiddenItems = items.slice(MAX_VISIBLE_ITEMS);
  return [
    createElement(selector, items.slice(0, MAX_VISIBLE_ITEMS)),
    hiddenItems.length > 0 &&
      createElement(
        "details",
        createElement("summary", `${hiddenItems.length} ${label}`),
        createElement(selector, hiddenItems),
      ),
  ];
}

function renderDenialItem({ source, value, confidence, observed_at, summary }, isNew) {
  return createElement(
    "li",
    renderSourceLink(source),
    " denies ",
    createElement("b", renderValue(value)),
    summary && [": ", createElement("q", renderText(summary))],
    " ",
    isNew && renderBadge("bad", "new"),
    " ",
    createElement("small", `Confidence ${confidence} · `, renderTime(observed_at)),
  );
}

function renderMemberItem(member) {
  return createElement(
    "li",
    createElement("b", renderValue(member.value)),
    " ",
    !member.believed && renderBadge("warn", "left out"),
    " ",
    createElement(
      "small",
      `${formatProbability(member.probability)} likely · `,
      joinItems(member.sources.map(renderText), ", "),
    ),
  );
}

function renderCandidateCard(explanation, candidate, id, isNew, renderRuleButton) {
  const { belief } = explanation;
  const estimates = belief ? [belief, ...belief.alternatives, ...belief.members] : [];
  const { probability } = estimates.find((entry) => entry.value === candidate.value) ?? {};
  // Sort new claims first, so that they are not in the collapsed part of the list.
  const backers = candidate.sources.toSorted((left, right) => isNew(right) - isNew(left));
  return createElement(
    `section.card.candidate${candidate.believed ? ".believed" : ""}`,
    createElement("h3", { id }, renderValue(candidate.value)),
    createElement(
      "p.total",
      createElement("span", probability != null && [createElement("b", formatProbability(probability)), " likely"]),
      candidate.believed && renderBadge("main", "believed"),
    ),
    probability != null && renderBar([probability]),
    createElement("p.total.note", createElement("span", "Weight of the evidence"), candidate.weight.toFixed(1)),
    renderCollapsibleList(
      "ul.backers",
      backers.map((backing) => renderBackingItem(explanation.key, candidate, backing, isNew(backing))),
      "more",
    ),
    !backers.length && createElement("p.note", "No standing claim gives this value."),
    renderRuleButton(candidate.value, id),
  );
}

function renderBackingItem(key, candidate, backing, isNew) {
  const { source, weight, confidence, reliability, record, observed_at, valid_from, summary, note } = backing;
  const keyRecord = record.by_key[key];
  return createElement(
    "li",
    createElement(
      "span.total",
      createElement(
        "span",
        renderSourceLink(source),
        " ",
        isNew && renderBadge("bad", "new"),
      ),
      weight.toFixed(1),
    ),
    backing.value !== candidate.value &&
      createElement(
        "small.spelling",
        "Said ",
        createElement("b", renderValue(backing.value)),
        ", which counts as the same",
      ),
    summary && createElement("q", renderText(summary)),
    createElement(
      "small",
      `Confidence ${confidence} · reliability ${reliability.toFixed(2)}${keyRecord.fixed ? " (fixed)" : ""}`,
    ),
    createElement(
      "small",
      joinItems(
        [
          createElement("span.record", formatTrackRecord(record)),
          keyRecord.checked !== record.checked &&
            createElement("span.record", `on this key, ${formatTrackRecord(keyRecord)}`),
          keyRecord.ruled > 0 &&
            createElement("span.record", `upheld in ${keyRecord.upheld} of ${formatCount(keyRecord.ruled, "ruling")}`),
        ],
        " · ",
      ),
    ),
    createElement(
      "small",
      joinItems(
        [
          ["Observed ", renderTime(observed_at)],
          valid_from && ["states a change on ", renderTime(valid_from)],
          backing.valid_until && ["valid until ", renderTime(backing.valid_until)],
        ],
        " · ",
      ),
    ),
    note && createElement("small.caveat", renderText(note)),
  );
}

// `contested` describes the period's end and `reason` its start, so only `reason` is shown.
function renderPeriodItem(period) {
  const isRuling = period.decided_by === "person";
  return createElement(
    "li",
    createElement("b", renderValue(period.value)),
    " ",
    renderStatusBadges({ decided_by: period.decided_by }),
    createElement(
      "small",
      renderTime(period.held_from),
      " to ",
      period.held_until ? renderTime(period.held_until) : "now",
      " · ",
      renderText(period.source),
      ` · ${period.cause}`,
    ),
    isRuling
      ? period.summary &&
          period.summary_source === period.source &&
          createElement("small", createElement("q", renderText(period.summary)))
      : createElement("small", "At its start: ", renderText(period.reason)),
  );
}

function renderClaimItem(claim) {
  return createElement(
    "li",
    renderValue(claim.value),
    " ",
    createElement(
      "small",
      joinItems([renderText(claim.source), renderTime(claim.observed_at), `${claim.status} ${claim.kind}`], " · "),
    ),
  );
}
