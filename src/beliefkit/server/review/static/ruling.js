// Creates and withdraws rulings. Each request has the displayed `evidence_version`, which the server checks.

import { getJson, postJson } from "./api.js";
import { renderFactName, createElement, renderValue } from "./dom.js";
import {
  createEventHandler,
  buildHash,
  buildFactHash,
  navigateTo,
  isCurrentRoute,
  showMessages,
  reportOutcome,
} from "./shell.js";

const TIMEOUT_MS = 60_000;
const NO_RESPONSE_MESSAGE =
  "The server did not answer, so your ruling may or may not be recorded. Press again: it is never recorded twice.";

// The evidence and form input of a ruling that got HTTP 409, for comparison with the new evidence.
let rejectedRuling = null;

// `crypto.randomUUID` is unavailable on a page served over plain HTTP.
const generateRequestId = () => `ruling-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

/**
 * Return the note field, a factory of buttons that rule for a JSON value, the form for a typed value, and the
 * withdraw button. `previousExplanation` is the evidence on which a ruling was just rejected, if any.
 */
export function createRulingControls(route, explanation, schema, account, getNextRoute) {
  const fact = { entity: explanation.entity, key: explanation.key };
  const renderFactLink = () => createElement("a", { href: buildFactHash(route, fact) }, renderFactName(fact));
  const source = account.sources?.[0] ?? account.name;
  const valueInput = createElement("input", {
    dir: "auto",
    required: true,
    value: schema.many && explanation.belief?.value,
  });
  const jsonCheckbox = createElement("input", { type: "checkbox", checked: schema.many });
  const noteInput = createElement("input", { dir: "auto", placeholder: `Optional. You rule as ${source}` });
  const previousAttempt = rejectedRuling?.hash === buildHash(route) ? rejectedRuling : null;
  if (previousAttempt) [valueInput.value, jsonCheckbox.checked, noteInput.value] = previousAttempt.fields;
  rejectedRuling = null;

  /** Return the verdict, or null if the evidence changed. A user who navigated away only gets a message. */
  async function sendChange(path, fields) {
    try {
      return await postJson(path, { ...fact, ...fields, evidence_version: explanation.evidence_version }, TIMEOUT_MS);
    } catch (error) {
      if (error.status !== 409) throw error;
      rejectedRuling = {
        hash: buildHash(route),
        explanation,
        fields: [valueInput.value, jsonCheckbox.checked, noteInput.value],
      };
      reportOutcome(route, { alert: [error.message, !isCurrentRoute(route) && [" ", renderFactLink()]] });
      return null;
    }
  }

  // A retry reuses its request id, so that the server replays the verdict.
  const requestIds = new Map();

  async function submitRuling(json) {
    const fields = { value: json, source, summary: noteInput.value.trim() || null };
    const rulingKey = JSON.stringify(fields);
    const isRetry = requestIds.has(rulingKey);
    if (!isRetry) requestIds.set(rulingKey, generateRequestId());
    const verdict = await sendChange("rulings", { ...fields, request_id: requestIds.get(rulingKey) }).catch((cause) => {
      // After a proxy's 502 or 504, as after a timeout, the ruling may or may not be recorded.
      throw cause.code ? cause : new Error(NO_RESPONSE_MESSAGE, { cause });
    });
    if (!verdict) return;
    // A retry returns the first attempt's verdict, which another reviewer may have replaced since.
    const currentBelief = isRetry && (await getJson("why", fact)).belief;
    if (isRetry && currentBelief?.value !== verdict.belief.value) {
      const current = currentBelief ? ["is now ", createElement("b", renderValue(currentBelief.value))] : "has no belief";
      reportOutcome(route, {
        alert: ["Your ruling was recorded, but has since been replaced: ", renderFactLink(), " ", current, "."],
      });
      return;
    }
    const status = [
      isRetry ? "Your ruling was recorded: " : "Ruled: ",
      renderFactLink(),
      " is ",
      createElement("b", renderValue(verdict.belief.value)),
      ".",
    ];
    showMessages({ status });
    // The ruling is recorded, so a failure to load the next fact must not replace the success message.
    const nextRoute = isCurrentRoute(route) && (await getNextRoute().catch(() => route));
    if (nextRoute && isCurrentRoute(route)) navigateTo(nextRoute, { status });
  }

  async function withdrawRuling() {
    if (!(await sendChange("retract", { ruling: true }))) return;
    reportOutcome(route, {
      status: ["The ruling on ", renderFactLink(), " is withdrawn, and the claims decide again."],
    });
  }

  function getInputJson() {
    if (!valueInput.value.trim()) throw new Error("Type the value to rule for.");
    if (!jsonCheckbox.checked) return JSON.stringify(valueInput.value.trim());
    try {
      JSON.parse(valueInput.value);
    } catch (cause) {
      throw new Error(`That is not JSON (${cause.message}). Correct it, or untick “JSON” to rule for it as text.`, {
        cause,
      });
    }
    return valueInput.value;
  }

  return {
    previousExplanation: previousAttempt?.explanation,
    noteField: createElement("label.ruling-note", "Note on your ruling", noteInput),
    // A ruling on a key with `many` sets the whole list, so a single value has no button.
    renderRuleButton: (json, valueId) =>
      !schema.many &&
      createElement(
        "button.primary",
        { onclick: createEventHandler(() => submitRuling(json)), "aria-describedby": valueId },
        "Rule for this value",
      ),
    rulingForm: createElement(
      "form.card.ruling",
      { onsubmit: createEventHandler(() => submitRuling(getInputJson())) },
      createElement("label", schema.many ? "The whole list" : "Another value", valueInput),
      createElement("label.tick", jsonCheckbox, "JSON"),
      createElement("button", "Rule for it"),
    ),
    withdrawButton: createElement("button", { onclick: createEventHandler(withdrawRuling) }, "Withdraw the ruling"),
  };
}
