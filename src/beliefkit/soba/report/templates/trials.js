// The filterable list of trials. All text is inserted as text nodes, never as HTML.
(() => {
  const PAGE_SIZE = 20,
    MAX_FILTER_OPTIONS = 60;
  const ANSWERED = ["kept", "revised", "other"];
  const UNFILTERED_FIELDS = ["id", "question", "old", "new", "answer", "confidence", "log_odds"];
  const getElement = (name) => document.getElementById(`trial-${name}`);
  const { fields, texts, figures, trials: encodedTrials } = JSON.parse(getElement("data").textContent);
  const trials = encodedTrials.map(([values, messages]) => ({
    attributes: Object.fromEntries(fields.map((name, index) => [name, texts[values[index]]])),
    values,
    messages,
  }));
  const form = getElement("filters");
  let selectedFigure,
    matches = [],
    filterControls = [],
    scopeSelect,
    searchInput;

  function createElement(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  const formatLabel = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const createOption = (value, text) => createElement("option", { value }, text);

  function decodeTrialBitmap([start, encoded]) {
    const bits = atob(encoded);
    return trials
      .slice(start, start + 8 * bits.length)
      .filter((_, index) => (bits.charCodeAt(index >> 3) >> (index & 7)) & 1);
  }

  function countByField(candidateTrials, name) {
    const counts = new Map();
    for (const { attributes } of candidateTrials) counts.set(attributes[name], (counts.get(attributes[name]) ?? 0) + 1);
    return [...counts].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  }

  function selectFigure(figureIndex) {
    const figure = figures[figureIndex];
    selectedFigure = figure && {
      counted: decodeTrialBitmap(figure.counted),
      leftOut: decodeTrialBitmap(figure.leftOut),
    };
    const candidateTrials = selectedFigure ? [...selectedFigure.counted, ...selectedFigure.leftOut] : trials;
    getElement("scope").replaceChildren(
      ...(selectedFigure
        ? [
            createElement("b", {}, figure.title),
            ` · ${countByField(candidateTrials, "run")
              .map(([run]) => run)
              .join(" and ")} · `,
            createElement("a", { href: "#trials" }, "Show all trials"),
          ]
        : ["Every trial. Select a figure above to see just those that it counts."]),
    );
    scopeSelect =
      selectedFigure &&
      createElement(
        "select",
        { name: "scope" },
        createOption("counted", `Counted (${selectedFigure.counted.length})`),
        createOption("leftOut", `Left out (${selectedFigure.leftOut.length})`),
      );
    if (selectedFigure && !selectedFigure.counted.length) scopeSelect.value = "leftOut";
    filterControls = fields
      .filter((name) => !UNFILTERED_FIELDS.includes(name))
      .flatMap((name) => {
        const values = countByField(candidateTrials, name).map(([value]) => value);
        if (values.length < 2 || values.length > MAX_FILTER_OPTIONS) return [];
        const options = values.map((value) => createOption(`=${value}`, value || "(none)"));
        return [[name, createElement("select", { name: `by-${name}` }, createOption("", "Any"), ...options)]];
      });
    searchInput = createElement("input", { type: "search", name: "text", placeholder: "Any words" });
    const controls = [...(selectedFigure ? [["trials", scopeSelect]] : []), ...filterControls, ["search", searchInput]];
    form.replaceChildren(...controls.map(([name, control]) => createElement("label", {}, formatLabel(name), control)));
    applyFilters();
  }

  function applyFilters() {
    const query = searchInput.value.trim().toLowerCase();
    const textMatches = query && texts.map((text) => text.toLowerCase().includes(query));
    const candidateTrials = selectedFigure ? selectedFigure[scopeSelect.value] : trials;
    matches = candidateTrials.filter(
      ({ attributes, values, messages }) =>
        filterControls.every(([name, { value }]) => !value || value === `=${attributes[name]}`) &&
        (!query ||
          [values, ...messages].some((textIndexes) => textIndexes.some((textIndex) => textMatches[textIndex]))),
    );
    const outcomes = countByField(matches, "outcome").map(
      ([outcome, count]) => `${count.toLocaleString("en")} ${outcome}`,
    );
    const matchCountPrefix =
      matches.length < candidateTrials.length ? `${matches.length.toLocaleString("en")} of ` : "";
    const exclusionNote =
      scopeSelect?.value === "leftOut" && matches.some(({ attributes }) => ANSWERED.includes(attributes.outcome))
        ? " An answered trial is left out if it, or a trial that it is compared with, lacks what this figure needs."
        : "";
    getElement("count").textContent =
      `${matchCountPrefix}${formatCount(candidateTrials.length, "trial")}${outcomes.length ? ": " : ""}${outcomes.join(", ")}.${exclusionNote}`;
    getElement("list").replaceChildren();
    showMore();
  }

  function showMore() {
    const visibleCount = getElement("list").childElementCount;
    getElement("list").append(...matches.slice(visibleCount, visibleCount + PAGE_SIZE).map(renderTrial));
    getElement("more").hidden = visibleCount + PAGE_SIZE >= matches.length;
  }

  function renderTrial({ attributes, messages }) {
    const isCorrect = attributes.outcome === (attributes.expected === "revise" ? "revised" : "kept");
    const gradeVariant = attributes.expected === "either" ? "" : isCorrect ? "good" : "bad";
    const variant = ["kept", "revised"].includes(attributes.outcome) ? gradeVariant : "warn";
    const hasMultipleRuns = filterControls.some(([name]) => name === "run");
    const detailFields = fields.filter((name) => attributes[name] && !["id", "question", "outcome"].includes(name));
    return createElement(
      "details",
      { className: "trial" },
      createElement(
        "summary",
        {},
        createElement("span", { className: `badge ${variant}` }, attributes.outcome),
        ` ${attributes.question} `,
        createElement("code", { className: "note" }, attributes.id),
        hasMultipleRuns ? createElement("small", {}, ` · ${attributes.run}`) : "",
      ),
      createElement(
        "p",
        { className: "note" },
        detailFields.map((name) => `${formatLabel(name)}: ${attributes[name]}`).join(" · "),
      ),
      ...messages.map(([role, ...paragraphs]) =>
        createElement(
          "div",
          { className: `turn ${texts[role]}` },
          createElement("small", {}, texts[role]),
          paragraphs.map((textIndex) => texts[textIndex]).join("\n\n"),
        ),
      ),
    );
  }

  function handleHashChange(hash) {
    if (/^#trials(-\d+)?$/.test(hash)) selectFigure(hash.split("-")[1]);
  }

  form.addEventListener("input", applyFilters);
  form.addEventListener("submit", (event) => event.preventDefault());
  getElement("more").addEventListener("click", showMore);
  addEventListener("hashchange", () => handleHashChange(location.hash));
  // A link to the current hash fires no hashchange event, but must still reset the filters.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.getAttribute("href") === location.hash) handleHashChange(location.hash);
  });
  selectFigure();
  handleHashChange(location.hash);
})();
