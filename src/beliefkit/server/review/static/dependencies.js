// The sections of the fact view that name other facts: violated constraints, and premises.

import { createElement, joinItems, renderBadge, renderFactName, renderText, renderValue } from "./dom.js";
import { buildHash } from "./shell.js";

const CONSTRAINT_LABELS = {
  forbid: "Forbidden by ",
  unique: "Two entities have the same ",
  inverse: "The inverse does not match for ",
  acyclic: "The values form a cycle on ",
};
const PREMISE_LABELS = {
  holds: "holds",
  changed: "changed",
  replaced: "replaced by another note",
  erased: "erased",
  circular: "circular",
};

const renderFactLink = ({ entity, key }) =>
  createElement("a", { href: buildHash({ view: "queue", entity, key }) }, renderFactName({ entity, key }));
const renderFactValue = (fact) => [renderFactLink(fact), fact.value !== "null" && [" = ", renderValue(fact.value)]];

export function renderViolationItem({ kind, constraint, facts }) {
  return createElement(
    "li",
    CONSTRAINT_LABELS[kind],
    createElement("b", renderText(constraint)),
    ": ",
    joinItems(facts.map(renderFactValue), "; "),
  );
}

export function renderPremiseItem(premise) {
  const { conclusion, source, status, current_value } = premise;
  return createElement(
    "li",
    renderFactValue(conclusion),
    " (",
    renderText(source),
    ") depends on ",
    premise.entity === null ? "a fact" : renderFactValue(premise),
    " ",
    renderBadge(status === "holds" ? "good" : "warn", PREMISE_LABELS[status]),
    status === "changed" && [
      " ",
      createElement("small", current_value === "null" ? "No belief now" : ["Now ", renderValue(current_value)]),
    ],
  );
}
