// A text field that suggests users or items during typing: an ARIA combobox.

import { get, keepLatestCall } from "./api.js";
import { createElement } from "./dom.js";
import { formatCount, getItemName, truncateText } from "./format.js";
import { showError } from "./widgets.js";

const DEBOUNCE_MS = 100;
const MAX_SUGGESTIONS = 8;

export const USER_SOURCE = {
  path: "users",
  idKey: "user",
  getLabel: ({ user, name }) => (name ? `${name} (${user})` : user),
};
export const ITEM_SOURCE = { path: "items", idKey: "item", getLabel: getItemName };

/**
 * `onSelect` receives the selected id. `onCreate`, if given, receives text that is not yet an id.
 * With `isWrite`, Enter selects only an exact match or an option reached with the arrow keys.
 */
export function attachAutocomplete(input, source, { onSelect, onCreate, isWrite = false }) {
  const list = createElement("ul", { role: "listbox", id: `${input.id}-options`, tabindex: -1 });
  const search = keepLatestCall((q) => get([source.path], { q, n: MAX_SUGGESTIONS }));
  const getQuery = () => input.value.trim();
  let options = [];
  let optionsQuery = null;
  let activeIndex = -1;
  let debounceTimer;

  function render(isOpen) {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    const elements = options.map((option, index) =>
      createElement(
        option.isNew ? "li.create" : "li",
        {
          role: "option",
          id: `${list.id}-${index}`,
          "aria-selected": index === activeIndex,
          click: () => selectOption(option),
        },
        createElement("span.truncated", { dir: "auto" }, option.label),
        createElement("span.muted", {}, option.detail),
      ),
    );
    list.replaceChildren(
      ...(options.length ? elements : [createElement("li.muted", {}, "Nothing matches.")]),
    );
    input.setAttribute("aria-activedescendant", (isOpen && elements[activeIndex]?.id) || "");
    elements[activeIndex]?.scrollIntoView({ block: "nearest" });
  }

  function findDefaultIndex(query) {
    const exactIndex = options.findIndex(({ id }) => id === query);
    if (exactIndex >= 0) return exactIndex;
    const matches = options.filter(({ id }) => id.toLowerCase() === query.toLowerCase());
    if (matches.length === 1) return options.indexOf(matches[0]);
    return isWrite || !options.length ? -1 : 0;
  }

  async function loadOptions() {
    clearTimeout(debounceTimer);
    const query = getQuery();
    const entries = await search(query).catch(showError);
    if (!entries || query !== getQuery()) return;
    options = entries.map((entry) => ({
      id: entry[source.idKey],
      label: source.getLabel(entry),
      detail: formatCount(entry.ratings, "rating"),
    }));
    [optionsQuery, activeIndex] = [query, findDefaultIndex(query)];
    const canCreate = onCreate && query && !document.body.classList.contains("read-only");
    if (canCreate && !options.some(({ id }) => id === query)) {
      options.push({ id: query, label: `Add ${source.idKey} ${truncateText(query)}`, isNew: true });
    }
    render(document.activeElement === input);
  }

  function selectOption({ id, isNew }) {
    [input.value, optionsQuery] = ["", null];
    render(false);
    (isNew ? onCreate : onSelect)(id);
  }

  async function handleKeyDown(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (list.hidden || !options.length || optionsQuery !== getQuery()) return loadOptions();
      activeIndex = (Math.max(activeIndex + step, -1) + options.length) % options.length;
      render(true);
    } else if (event.key === "Enter" && (getQuery() || !list.hidden)) {
      // Enter may be pressed before the options for the input have loaded.
      const query = getQuery();
      if (optionsQuery !== query || list.hidden) await loadOptions();
      const isCurrent = optionsQuery === query && getQuery() === query;
      if (isCurrent && activeIndex >= 0) selectOption(options[activeIndex]);
    } else if (event.key === "Escape" && !list.hidden) {
      event.stopPropagation();
      render(false);
    }
  }

  Object.assign(input, { role: "combobox", autocomplete: "off", spellcheck: false });
  input.setAttribute("aria-controls", list.id);
  input.after(list);
  input.addEventListener("keydown", handleKeyDown);
  input.addEventListener("click", loadOptions);
  input.addEventListener("blur", () => render(false));
  input.addEventListener("input", () => {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(loadOptions, DEBOUNCE_MS);
  });
  // Otherwise the field would lose focus, and close the list, before the click event.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  render(false);
}
