// One method's recommendations, or two side by side.

import { createElement, getElement, replaceContent } from "./dom.js";
import { getItemName, truncateWords } from "./format.js";
import { buildItemLink, buildLink, navigate } from "./router.js";
import { renderSentence, renderWriteButton } from "./widgets.js";

const scoreFormat = new Intl.NumberFormat("en", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});

export function createRecommendationsPanel(actions) {
  for (const name of ["method", "compare", "category"]) {
    getElement(name).addEventListener("change", ({ target }) =>
      navigate(buildLink({ [name]: target.value, explain: "" })),
    );
  }

  function renderEntry(entry, method, route, tags) {
    const name = getItemName(entry);
    const isOpen = entry.item === route.item && method === (route.explain || route.method);
    const explain = method === route.method ? "" : method;
    const key = `${method} ${entry.item}`;
    const link = createElement(
      "a.item",
      {
        href: isOpen ? buildItemLink("") : buildItemLink(entry.item, explain),
        "aria-current": isOpen,
        "data-key": key,
      },
      createElement("span.rank", {}, entry.rank),
      createElement(
        "span.line",
        {},
        createElement("strong.truncated", { title: name, dir: "auto" }, name),
        tags,
        createElement("span.score.muted", { title: "Score" }, scoreFormat.format(entry.score)),
      ),
      createElement("span.reason.muted.clamped", {}, truncateWords(entry.reason)),
    );
    const dismiss = () => actions.dismiss(entry);
    const button = renderWriteButton("×", `Dismiss ${name}`, dismiss, `dismiss ${key}`);
    return createElement("li", {}, link, button);
  }

  /** `previousLists`, if given, holds the lists before the last change, to mark rank changes. */
  return function render({ stats, lists, previousLists }, route) {
    const summaries = new Map(stats.methods.map(({ name, summary }) => [name, summary]));
    setOptions(getElement("method"), [...summaries.keys()], route.method);
    setOptions(getElement("compare"), [...summaries.keys()], route.compare, "nothing");
    setOptions(getElement("category"), stats.categories, route.category, "all");
    getElement("category").parentElement.hidden = !stats.categories.length;
    getElement("workspace").classList.toggle("comparing", lists.length > 1);

    const renderTags = ({ item, rank }, side) => [
      previousLists && renderRankChange(rank, findRank(previousLists[side], item)),
      lists[1 - side] && findRank(lists[1 - side], item) && createElement("span.tag", {}, "both"),
    ];
    const renderColumn = ({ method, items, notes }, side) =>
      createElement(
        "section.column",
        { "aria-label": method },
        createElement(
          "header",
          {},
          createElement("h3.truncated", {}, method),
          renderSentence(summaries.get(method)),
        ),
        createElement(
          "ol",
          { "data-roving": "" },
          items.map((entry) => renderEntry(entry, method, route, renderTags(entry, side))),
        ),
        notes.map(renderSentence),
      );
    replaceContent(getElement("columns"), lists.map(renderColumn));
  };
}

const findRank = (list, item) => list.items.find((entry) => entry.item === item)?.rank;

function renderRankChange(rank, previousRank) {
  if (!previousRank) return createElement("span.tag.up", {}, "new");
  if (previousRank > rank) return createElement("span.tag.up", {}, `↑ ${previousRank - rank}`);
  return previousRank < rank && createElement("span.tag.down", {}, `↓ ${rank - previousRank}`);
}

function setOptions(select, values, selectedValue, emptyLabel) {
  const options = [...new Set([...values, selectedValue])]
    .filter(Boolean)
    .map((value) => new Option(value, value));
  replaceContent(select, emptyLabel && new Option(emptyLabel, ""), options);
  if (select.value !== selectedValue) select.value = selectedValue;
}
