// The user's heading, links, suggested users, ratings and dismissals.

import { get, keepLatestCall } from "./api.js";
import { createElement, getElement, replaceContent } from "./dom.js";
import { formatCount, formatNumber, formatRating, getItemName } from "./format.js";
import {
  attachTabs,
  renderItemLink,
  renderSummary,
  renderUserLink,
  renderWriteButton,
  showError,
} from "./widgets.js";

const MAX_ROWS = 50;
const MIN_ROWS_FOR_FILTER = 10;

export function createProfilePanel(actions) {
  const renderUserButton = (text, verb, action, user) =>
    renderWriteButton(text, `${verb} ${user}`, () => action(user));
  const renderItemButton = (verb, action, entry) =>
    renderWriteButton("×", `${verb} ${getItemName(entry)}`, () => action(entry), entry.item);
  const renderPeople = createTabbedList(getElement("people"), {
    trusts: {
      emptyText: "Trusts nobody yet.",
      renderCells: ({ user, weight }) => [
        renderUserLink(user),
        weight !== 1 && createElement("span.muted", {}, `weight ${formatNumber(weight)}`),
        renderUserButton("×", "Stop trusting", actions.untrust, user),
      ],
    },
    followers: {
      countKey: "trusted_by",
      emptyText: "Nobody trusts this user yet.",
      renderCells: ({ user }) => [renderUserLink(user)],
    },
    blocks: {
      emptyText: "Blocks nobody.",
      renderCells: ({ user }) => [
        renderUserLink(user),
        renderUserButton("×", "Unblock", actions.unblock, user),
      ],
    },
  });
  const renderItems = createTabbedList(getElement("items"), {
    ratings: {
      emptyText: "Has rated nothing yet.",
      renderCells: (entry) => [
        renderItemLink(entry),
        entry.private && createElement("span.tag.down", {}, "private"),
        createElement("span.stars", {}, formatRating(entry.rating)),
        renderItemButton("Remove the rating of", actions.unrate, entry),
      ],
    },
    dismissals: {
      emptyText: "Has dismissed nothing.",
      renderCells: (entry) => [
        renderItemLink(entry),
        renderItemButton("Undismiss", actions.undismiss, entry),
      ],
    },
  });
  const renderSuggestion = ({ user, reason }) =>
    createElement(
      "li",
      {},
      renderSummary(renderUserLink(user), reason),
      renderUserButton("Trust", "Trust", actions.trust, user),
      renderUserButton("Block", "Block", actions.block, user),
    );

  return function render(profile, suggestions) {
    renderHeading(profile);
    replaceContent(
      getElement("suggestions").querySelector("ul"),
      suggestions.users.map(renderSuggestion),
      !suggestions.users.length && createElement("li.muted", {}, "Nobody to suggest yet."),
    );
    renderPeople(profile);
    renderItems(profile);
  };
}

function renderHeading({ user, name, private: isPrivate, trusted_by: followerCount }) {
  const displayName = name ?? user;
  Object.assign(getElement("user-name"), { textContent: displayName, title: displayName });
  getElement("avatar").textContent = [...displayName.trim()][0]?.toUpperCase();
  getElement("user-note").textContent = [
    `Trusted by ${formatCount(followerCount, "person", "people")}`,
    isPrivate && "private",
    name && user,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Lists the first MAX_ROWS entries of one of `collections`, with a server-side filter. */
function createTabbedList(section, collections) {
  const [filter, list] = ['[type="search"]', "ul.rows"].map((s) => section.querySelector(s));
  const getTab = attachTabs(section.querySelector('[role="tablist"]'), () => {
    clearList();
    loadRows().catch(showError);
  });
  const fetchRows = keepLatestCall((user, name, q) =>
    get(["users", user, name], { q, n: MAX_ROWS + 1 }),
  );
  const getCount = (name) => profile[collections[name].countKey ?? name];
  let profile = null;

  function clearList() {
    for (const input of section.querySelectorAll("input")) input.value = "";
    replaceContent(list, createElement("li.muted", {}, "Loading…"));
  }

  async function loadRows() {
    const name = getTab();
    for (const element of section.querySelectorAll("[data-for-tab]")) {
      element.hidden = element.dataset.forTab !== name;
    }
    filter.hidden = getCount(name) < MIN_ROWS_FOR_FILTER && !filter.value;
    const entries = await fetchRows(profile.user, name, filter.value.trim());
    const { emptyText, renderCells } = collections[name];
    const placeholder = filter.value ? "Nothing matches." : emptyText;
    replaceContent(
      list,
      entries.slice(0, MAX_ROWS).map((entry) => createElement("li", {}, renderCells(entry))),
      !entries.length && createElement("li.muted", {}, placeholder),
      entries.length > MAX_ROWS && createElement("li.muted", {}, "Filter to find the rest."),
    );
  }

  filter.addEventListener("input", () => loadRows().catch(showError));
  return function render(newProfile) {
    if (newProfile.user !== profile?.user) clearList();
    profile = newProfile;
    for (const tab of section.querySelectorAll("[data-tab]")) {
      const count = getCount(tab.dataset.tab);
      tab.querySelector(".count").textContent = count ? formatNumber(count) : "";
    }
    loadRows().catch(showError);
  };
}
