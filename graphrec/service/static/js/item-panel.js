// The open item: its details, its explanation, trusted users' ratings of it, and similar items.

import { createElement, getElement, replaceContent } from "./dom.js";
import { capitalize, formatCount, formatNumber, formatRating, getItemName } from "./format.js";
import { renderRatingControl } from "./rating-control.js";
import { buildItemLink, navigate } from "./router.js";
import {
  attachTabs,
  renderItemLink,
  renderSentence,
  renderSummary,
  renderUserLink,
  renderWriteButton,
} from "./widgets.js";

const dateFormat = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeZone: "UTC" });

export function createItemPanel(actions) {
  const getTab = attachTabs(getElement("item-tabs"), renderTab);
  let itemView = null;
  getElement("close-item").addEventListener("click", () => navigate(buildItemLink("")));

  function renderTab() {
    replaceContent(getElement("item-tab-panel"), TAB_RENDERERS[getTab()](itemView[getTab()]));
  }

  return function render(newItemView, stats) {
    itemView = newItemView;
    getElement("item").hidden = !itemView;
    if (!itemView) return;
    const { details, ownRating, isDismissed, trusted } = itemView;
    const name = getItemName(details);
    const [text, toggleDismissal] = isDismissed
      ? ["Undismiss", actions.undismiss]
      : ["Dismiss", actions.dismiss];
    Object.assign(getElement("item-name"), { textContent: name, title: name });
    replaceContent(getElement("item-details"), renderDetails(details));
    replaceContent(
      getElement("item-actions"),
      renderRatingControl(stats, details.item, ownRating, (value) => actions.rate(details, value)),
      renderWriteButton(text, `${text} ${name}`, () => toggleDismissal(details), "dismiss"),
    );
    getElement("item-tabs").querySelector(".count").textContent = trusted.ratings.length || "";
    renderTab();
  };
}

function renderDetails({ item, categories, description, available, added_at: addedAt }) {
  const summaryParts = [
    !available && "Unavailable",
    categories.join(", "),
    addedAt !== null && `added ${dateFormat.format(1000 * addedAt)}`,
    `id ${item}`,
  ];
  return [
    renderSentence(summaryParts.filter(Boolean).join(" · ")),
    description && createElement("p.clamped", { dir: "auto" }, description),
  ].filter(Boolean);
}

const renderRows = (entries, renderCells, emptyText) =>
  createElement(
    "ul.rows",
    { "data-roving": "" },
    entries.map((entry) => createElement("li", {}, renderCells(entry))),
    !entries.length && createElement("li.muted", {}, emptyText),
  );

const TAB_RENDERERS = {
  explanation({ reason, people, n_people: totalCount, method }) {
    const prefix = totalCount > people.length ? `strongest ${people.length} of ` : "";
    const source = totalCount
      ? `${method}, ${prefix}${formatCount(totalCount, "person", "people")}`
      : method;
    return [
      renderSentence(`${capitalize(reason)} (${source})`),
      people.length > 0 && renderContributors(people),
    ];
  },
  trusted: ({ ratings }) =>
    renderRows(
      ratings,
      ({ user, rating }) => [
        renderUserLink(user),
        createElement("span.stars", {}, formatRating(rating)),
      ],
      "No trusted user has rated it.",
    ),
  similar: ({ items }) =>
    renderRows(
      items,
      (entry) => renderSummary(renderItemLink(entry), entry.reason),
      "No similar items.",
    ),
};

function renderContributors(people) {
  const maxShare = Math.max(...people.map(({ share }) => share));
  const renderRow = (contributor) =>
    createElement(
      "tr",
      {},
      createElement("td.truncated", {}, renderUserLink(contributor.user)),
      createElement("td.stars", {}, formatRating(contributor.rating)),
      createElement(
        "td",
        {},
        createElement("span.share", {
          style: `--share: ${(100 * Math.max(contributor.share, 0)) / maxShare}%`,
        }),
        `${formatNumber(Math.round(100 * contributor.share) || 0)}%`,
      ),
      createElement("td", {}, renderSentence(describeRelation(contributor))),
    );
  const headings = ["Person", "Rated", "Share", "Tie"].map((text) => createElement("th", {}, text));
  return createElement(
    "table",
    {},
    createElement("thead", {}, createElement("tr", {}, headings)),
    createElement("tbody", { "data-roving": "" }, people.map(renderRow)),
  );
}

function describeRelation({ tie, path, n_co_rated: coRatedCount }) {
  const overlap = coRatedCount > 0 && `${formatCount(coRatedCount, "item")} in common`;
  const descriptions = {
    trusted: "trusted directly",
    trusts_user: `trusts ${path[0]}`,
    co_rated: "rated the same items",
    trusted_indirectly: path.join(" → "),
    same_circle: path.length ? `in the same circle, through ${path[1]}` : "in the same circle",
  };
  return [descriptions[tie] ?? "similar taste", overlap].filter(Boolean).join(" · ");
}
