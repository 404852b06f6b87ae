// The controls that several panels share.

import { createElement, getElement, replaceContent } from "./dom.js";
import { getItemName, truncateWords } from "./format.js";
import { buildItemLink, buildUserLink } from "./router.js";

const TOAST_MS = 4_000;
const LONG_TOAST_MS = 20_000;
let toastTimer;

export const renderUserLink = (user) => renderLink(user, buildUserLink(user));

export const renderItemLink = (entry) => renderLink(getItemName(entry), buildItemLink(entry.item));

const renderLink = (text, href) =>
  createElement("a.truncated", { href, title: text, dir: "auto", "data-key": href }, text);

/** Renders `link` above the sentence `reason`. */
export const renderSummary = (link, reason) =>
  createElement("div.summary", {}, link, renderSentence(reason));

export const renderSentence = (text) =>
  createElement("p.muted.clamped", { title: truncateWords(text) }, truncateWords(text));

/**
 * Renders a button that calls `write`. `label` is its accessible name, and `key` its identity.
 * A write may move another row's button under the pointer or the focus, so the second click of a
 * double click and the auto-repeat of a held key are ignored.
 */
export const renderWriteButton = (text, label, write, key = label) =>
  createElement(
    `button.write-control.${text === "×" ? "close-button" : "small"}`,
    {
      "aria-label": label,
      title: label,
      "data-key": key,
      click: (event) => event.detail > 1 || write(),
      keydown: (event) => event.repeat && event.key === "Enter" && event.preventDefault(),
    },
    text,
  );

/** Makes the buttons in `tabList` ARIA tabs, and returns a getter of the selected `data-tab`. */
export function attachTabs(tabList, onChange) {
  const tabs = [...tabList.children];
  let selectedTab;

  function selectTab(tab) {
    selectedTab = tab;
    for (const other of tabs) {
      Object.assign(other, { role: "tab", tabIndex: other === tab ? 0 : -1 });
      other.setAttribute("aria-selected", other === tab);
    }
  }

  tabs.forEach((tab, index) => {
    tab.addEventListener("click", () => (selectTab(tab), onChange()));
    tab.addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      if (!step) return;
      const nextTab = tabs.at((index + step) % tabs.length);
      nextTab.focus();
      nextTab.click();
    });
  });
  selectTab(tabs[0]);
  return () => selectedTab.dataset.tab;
}

/** Shows `message`, with an Undo button if the function `undo` is given. */
export function showToast(message, { isError = false, undo } = {}) {
  const toast = getElement("toast");
  const hideToast = () => replaceContent(toast);
  toast.className = isError ? "error" : "";
  replaceContent(
    toast,
    createElement("span.clamped", {}, truncateWords(message)),
    undo && renderWriteButton("Undo", "Undo", undo),
    createElement("button.close-button", { "aria-label": "Close", click: hideToast }, "×"),
  );
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, isError || undo ? LONG_TOAST_MS : TOAST_MS);
}

export const showError = (error) => showToast(error.message, { isError: true });
