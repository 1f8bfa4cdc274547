// The list of merged and refused pairs of names, each of which can be taken back.

import { getJson, postJson, uploadRows } from "./api.js";
import { renderBadge, formatCount, createElement, renderText } from "./dom.js";
import { PAGE_SIZE, createEventHandler, renderPager, reportOutcome } from "./shell.js";

export async function renderDecidedPairs(route) {
  const keys = Boolean(route.keys);
  const pairs = await getJson("match", { keys, decided: true });

  async function takeBack({ a, b, merged }) {
    if (merged) await postJson("unmerge", { b, key: keys });
    else await uploadRows("import?matches=true", [{ a, b, same: "reopen", kind: keys ? "key" : "entity" }]);
    const status = merged
      ? [renderText(b), " stands by itself again."]
      : [renderText(a), " and ", renderText(b), " may be proposed again."];
    reportOutcome(route, { status });
  }

  const renderItem = (pair) =>
    createElement(
      "li.total",
      createElement(
        "span",
        renderBadge(pair.merged ? "good" : "warn", pair.merged ? "merged" : "different"),
        " ",
        renderText(pair.b),
        pair.merged ? " into " : " from ",
        renderText(pair.a),
      ),
      createElement("button", { onclick: createEventHandler(() => takeBack(pair)) }, "Take back"),
    );
  return (
    pairs.length > 0 &&
    createElement(
      "section",
      createElement("h2", `${formatCount(pairs.length, "pair")} decided`),
      createElement("ul.decided.card", pairs.slice(route.offset, route.offset + PAGE_SIZE).map(renderItem)),
      renderPager(route, pairs.length > route.offset + PAGE_SIZE),
    )
  );
}
