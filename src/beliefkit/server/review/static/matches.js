// The matches view: the user accepts or rejects duplicate names, and the answers are imported as a match sheet.

import { getJson, postJson, uploadRows } from "./api.js";
import { askForConfirmation } from "./confirm.js";
import { renderDecidedPairs } from "./decided.js";
import {
  renderBadge,
  formatProbability,
  formatCount,
  renderEmptyState,
  createElement,
  renderHeading,
  renderText,
} from "./dom.js";
import { PAGE_SIZE, createEventHandler, buildHash, navigateTo } from "./shell.js";

const MATCH_THRESHOLD = 0.5;
// Matching reads every claim, so it needs a long timeout.
const TIMEOUT_MS = 600_000;
const getThresholdDistance = ({ probability }) => Math.abs(probability - MATCH_THRESHOLD);
const getPairId = ({ a, b }) => JSON.stringify([a, b]);

// Unsaved answers by pair id, for entities and for keys. They outlive the view, but not the page.
const unsavedAnswers = { entity: new Map(), key: new Map() };
addEventListener("beforeunload", (event) => {
  if (unsavedAnswers.entity.size + unsavedAnswers.key.size) event.preventDefault();
});

export async function renderMatchesView(route) {
  const keys = Boolean(route.keys);
  const pairs = (await getJson("match", { keys }, TIMEOUT_MS)).sort(
    (left, right) => getThresholdDistance(left) - getThresholdDistance(right),
  );
  const likelyPairs = pairs.filter(({ probability }) => probability >= MATCH_THRESHOLD);
  const likelyCount = likelyPairs.length;
  const kind = keys ? "key" : "entity";
  const pairIds = new Set(pairs.map(getPairId));
  const answers = (unsavedAnswers[kind] = new Map([...unsavedAnswers[kind]].filter(([id]) => pairIds.has(id))));
  const list = createElement("ul.matches");
  const progressLabel = createElement("span", { role: "status" });
  const showMoreButton = createElement("button", { type: "button", onclick: showMore }, "Show more");
  const mergeAllButton = createElement(
    "button",
    { type: "button", onclick: createEventHandler(mergeLikelyPairs) },
    `Merge the ${formatCount(likelyCount, "likely pair")}`,
  );

  function showMore() {
    const visibleCount = list.children.length;
    list.append(
      ...pairs
        .slice(visibleCount, visibleCount + PAGE_SIZE)
        .map((pair, index) => renderPairItem(pair, visibleCount + index, answers.get(getPairId(pair)), setAnswer)),
    );
    showMoreButton.hidden = list.children.length === pairs.length;
  }
  function setAnswer(pair, same) {
    if (same) answers.set(getPairId(pair), same);
    else answers.delete(getPairId(pair));
    updateProgress();
  }
  function updateProgress() {
    progressLabel.textContent = `${answers.size} of ${formatCount(pairs.length, "pair")} answered`;
    // Merging all likely pairs would include one whose "no" answer is not yet saved.
    mergeAllButton.hidden = !likelyCount || answers.size > 0;
  }
  async function saveAnswers() {
    if (!answers.size) throw new Error("No pair is answered yet. Choose Same or Different for those you are sure of.");
    const sheet = pairs
      .filter((pair) => answers.has(getPairId(pair)))
      .map(({ a, b }) => ({ a, b, same: answers.get(getPairId({ a, b })), kind, unless_refused: "yes" }));
    const { merged, refused } = await uploadRows("import?matches=true", sheet).catch((error) => {
      // The server locates an error in the uploaded file, which the user has not seen.
      error.message = error.message.replace(/^The file, item \d+: /, "Nothing was saved. ");
      throw error;
    });
    answers.clear();
    navigateTo(route, {
      status: `${formatCount(merged, "name")} merged, and ${formatCount(refused, "pair")} kept apart.`,
    });
  }
  async function mergeLikelyPairs() {
    const items = likelyPairs.map(({ a, b, probability }) =>
      createElement("li", renderText(b), " into ", renderText(a), ` (${formatProbability(probability)})`),
    );
    const title = `Merge ${formatCount(likelyCount, "pair")}?`;
    if (!(await askForConfirmation(title, createElement("ul.steps", items), "Merge"))) return;
    const merged = (await postJson("match", { keys, apply: true })).filter((pair) => pair.merged);
    navigateTo(route, { status: `Merged ${formatCount(merged.length, "pair")}.` });
  }
  showMore();
  updateProgress();

  const renderTab = (showKeys, label) =>
    createElement(
      "a",
      { href: buildHash({ view: "matches", keys: showKeys }), "aria-current": !showKeys === !keys },
      label,
    );
  return createElement(
    "div",
    renderHeading("Names that may be one"),
    createElement(
      "p.intro",
      "The least certain come first. A merge keeps the name on the left. A pair that you call different is not " +
        "proposed again. You can take either answer back.",
    ),
    createElement("nav.tabs", { "aria-label": "Kind of name" }, renderTab(null, "Entities"), renderTab(1, "Keys")),
    pairs.length
      ? createElement(
          "form",
          { onsubmit: createEventHandler(saveAnswers) },
          list,
          showMoreButton,
          createElement("div.answers", createElement("button.primary", "Save answers"), progressLabel, mergeAllButton),
        )
      : renderEmptyState("Nothing to check", `No two ${keys ? "keys" : "entities"} seem to be one.`),
    await renderDecidedPairs(route),
  );
}

function renderPairItem(pair, index, answer, setAnswer) {
  const [leftValues, rightValues] = [pair.a_values, pair.b_values].map((values) => new Map(Object.entries(values)));
  const renderChoice = (same, label) =>
    createElement(
      "label.tick",
      createElement("input", {
        type: "radio",
        name: `pair-${index}`,
        checked: same === (answer ?? null),
        onchange: () => setAnswer(pair, same),
      }),
      label,
    );
  return createElement(
    "li.card",
    createElement(
      "table",
      createElement(
        "thead",
        createElement(
          "tr",
          createElement("td"),
          [pair.a, pair.b].map((name) => createElement("th", { scope: "col" }, renderText(name))),
        ),
      ),
      createElement(
        "tbody",
        [...new Set([...leftValues.keys(), ...rightValues.keys()])].map((fieldName) =>
          createElement(
            "tr",
            createElement("th", { scope: "row" }, renderText(fieldName)),
            [leftValues, rightValues].map((values) => createElement("td", renderText(values.get(fieldName) ?? ""))),
          ),
        ),
      ),
    ),
    createElement(
      "p.note",
      renderBadge(
        pair.probability >= MATCH_THRESHOLD ? "good" : "warn",
        `${formatProbability(pair.probability)} likely`,
      ),
      " ",
      renderText(pair.reason),
    ),
    createElement(
      "fieldset",
      createElement("legend.unseen", `Are ${pair.a} and ${pair.b} the same?`),
      renderChoice("yes", "Same"),
      renderChoice("no", "Different"),
      renderChoice(null, "Not sure"),
    ),
  );
}
