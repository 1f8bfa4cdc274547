// A modal dialog that asks before a change is made.

import { createElement } from "./dom.js";

/** Return whether the user pressed `confirmLabel`, and not Cancel or Escape. */
export function askForConfirmation(title, details, confirmLabel) {
  const renderButton = (selector, label, returnValue) =>
    createElement(selector, { type: "button", onclick: () => dialog.close(returnValue) }, label);
  const dialog = createElement(
    "dialog.card",
    { "aria-labelledby": "dialog-title" },
    createElement("h2", { id: "dialog-title" }, title),
    createElement("div.details", details),
    createElement("p.actions", renderButton("button", "Cancel", ""), renderButton("button.primary", confirmLabel, "yes")),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
