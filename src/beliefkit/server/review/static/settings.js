// A source's settings and their forms: fixed reliability, copied sources and owned scopes.

import { postJson } from "./api.js";
import { askForConfirmation } from "./confirm.js";
import { formatCount, createElement, renderText } from "./dom.js";
import { createEventHandler, reportOutcome } from "./shell.js";

const MANY_BELIEFS = 10;
const createInput = (placeholder) => createElement("input", { dir: "auto", placeholder, required: !placeholder });
const getInputValue = (input) => input.value.trim() || null;
const renderKeySuffix = (key) => key !== null && [" on ", renderText(key)];
const renderSettingRow = (description, label, onUndo) =>
  createElement(
    "p.total",
    createElement("span", description),
    createElement("button", { onclick: createEventHandler(onUndo) }, label),
  );
const renderSettingForm = (title, onSubmit, ...controls) =>
  createElement(
    "details",
    createElement("summary", title),
    createElement("form.trust", { onsubmit: createEventHandler(onSubmit) }, controls),
  );

function describeScope({ entity, key }) {
  if (entity === null) return key === null ? "everything" : [renderText(key), " of every entity"];
  return [key === null ? "every key" : renderText(key), " of ", renderText(entity)];
}

/** Return [key, reliability] for each key with its own fixed reliability. */
function listFixedKeys(record) {
  // In `by_key`, `fixed` is also true for a key that inherits the source's fixed reliability.
  const isInherited = ({ reliability, checked, copies }) =>
    record.fixed && reliability === record.reliability && (checked > 0 || copies.length > 0);
  return Object.entries(record.by_key)
    .filter(([, keyRecord]) => keyRecord.fixed && !isInherited(keyRecord))
    .map(([key, { reliability }]) => [key, reliability]);
}

/** Try a setting as a dry run, and ask first if it is doubtful or far-reaching. Return whether to apply it. */
async function confirmSetting(path, fields, question, isAlwaysAsked = false) {
  const [{ changed, warning }] = await postJson(path, { ...fields, dry_run: true });
  const doubt = !fields.clear && warning;
  if (!isAlwaysAsked && !doubt && (changed ?? 0) < MANY_BELIEFS) return true;
  const details = [doubt, `${formatCount(changed ?? 0, "belief")} would change.`];
  return askForConfirmation(
    question,
    details.map((text) => text && createElement("p", renderText(text))),
    "Apply",
  );
}

export function renderSourceSettings(route, record, scopes) {
  const { source } = record;

  async function updateTrust(key, change, outcome) {
    const fields = { source, key, ...change };
    if (!(await confirmSetting("trust", fields, ["Change how ", renderText(source), " is trusted?"]))) return;
    const [{ changed }] = await postJson("trust", fields);
    const effect = changed ? `${formatCount(changed, "belief")} changed.` : "No belief changed.";
    reportOutcome(route, { status: [renderText(source), outcome, renderKeySuffix(key), `. ${effect}`] });
  }

  async function updateOwner(scope, clear) {
    const fields = { source, ...scope, clear };
    const question = [clear ? "Stop " : "Make ", renderText(source), clear ? " owning " : " own ", describeScope(scope), "?"];
    if (!(await confirmSetting("owner", fields, question, !clear && !scope.entity && !scope.key))) return;
    await postJson("owner", fields);
    reportOutcome(route, {
      status: [renderText(source), clear ? " no longer owns " : " now owns ", describeScope(scope), "."],
    });
  }

  const reliabilityInput = createElement("input", {
    type: "number",
    min: 0,
    max: 0.99,
    step: "any",
    required: true,
    placeholder: "0 to 0.99",
  });
  const [fixedKeyInput, originalInput, copiedKeyInput] = [
    createInput("all keys"),
    createInput(),
    createInput("all keys"),
  ];
  const [entityInput, ownedKeyInput] = [createInput("all entities"), createInput("all keys")];
  const updateCopying = (clear) =>
    updateTrust(getInputValue(copiedKeyInput), { copies: originalInput.value, clear }, [
      clear ? " is not declared to copy " : " counts once with ",
      renderText(originalInput.value),
    ]);
  const fixedReliabilities = [...(record.fixed ? [[null, record.reliability]] : []), ...listFixedKeys(record)];
  const copiesByKey = Object.entries(record.by_key).flatMap(([key, { copies }]) =>
    copies.filter((otherSource) => !record.copies.includes(otherSource)).map((otherSource) => [key, otherSource]),
  );
  return [
    fixedReliabilities.map(([key, reliability]) =>
      renderSettingRow([reliability ? `Fixed at ${reliability}` : "Silenced", renderKeySuffix(key)], "Unfix", () =>
        updateTrust(key, { clear: true }, " is no longer fixed"),
      ),
    ),
    copiesByKey.map(([key, otherSource]) =>
      createElement("p.caveat", "Shares one vote with ", renderText(otherSource), renderKeySuffix(key), "."),
    ),
    scopes.map(({ entity, key }) =>
      renderSettingRow(["Owns ", describeScope({ entity, key })], "Take back", () =>
        updateOwner({ entity, key }, true),
      ),
    ),
    renderSettingForm(
      "Fix its reliability",
      () =>
        updateTrust(
          getInputValue(fixedKeyInput),
          { reliability: reliabilityInput.valueAsNumber },
          ` is fixed at ${reliabilityInput.value}`,
        ),
      createElement("label", "Reliability", reliabilityInput),
      createElement("label", "Only for the key", fixedKeyInput),
      createElement("button", "Fix"),
    ),
    renderSettingForm(
      "Say whom it copies",
      () => updateCopying(false),
      createElement("label", "It copies", originalInput),
      createElement("label", "On the key", copiedKeyInput),
      createElement("button", "Declare"),
      createElement(
        "button",
        { type: "button", onclick: createEventHandler(() => originalInput.reportValidity() && updateCopying(true)) },
        "Undo",
      ),
    ),
    renderSettingForm(
      "Make it an owner",
      () => updateOwner({ entity: getInputValue(entityInput), key: getInputValue(ownedKeyInput) }, false),
      createElement("label", "Of the entity", entityInput),
      createElement("label", "Of the key", ownedKeyInput),
      createElement("button", "Make owner"),
    ),
  ];
}
