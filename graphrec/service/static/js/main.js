// The explorer's entry point: keeps the panels consistent with the route and the service.

import { createActions } from "./actions.js";
import { keepLatestCall } from "./api.js";
import { ITEM_SOURCE, USER_SOURCE, attachAutocomplete } from "./autocomplete.js";
import { getElement } from "./dom.js";
import { truncateText, truncateWords } from "./format.js";
import { createItemPanel } from "./item-panel.js";
import { createNetworkPanel } from "./network-panel.js";
import { createProfilePanel } from "./profile-panel.js";
import { createRecommendationsPanel } from "./recommendations-panel.js";
import { buildItemLink, buildLink, buildUserLink, getRoute, navigate } from "./router.js";
import { pollService, renderTotals, setViewError, trackActivity } from "./status-bar.js";
import { fetchView } from "./view.js";
import { showToast } from "./widgets.js";

// What is on screen. Writes take their user from here, never from the route, which may be ahead.
let view = null;
let isLoading = false;
let shouldRetry = false;
let itemOpenerKey = null;

const actions = createActions(
  () => view.profile.user,
  () => refresh({ isReload: true }),
);
const renderRecommendations = createRecommendationsPanel(actions);
const renderProfile = createProfilePanel(actions);
const renderNetwork = createNetworkPanel(actions);
const renderItem = createItemPanel(actions);
const fetchLatestView = keepLatestCall(fetchView);

/** Loads and renders the current route. With `isSilent`, the badge does not announce it. */
function refresh({ isReload = false, isSilent = false } = {}) {
  const loading = loadView(getRoute(), isReload);
  if (!isSilent) trackActivity("Loading…", loading, refresh);
}

async function loadView(route, isReload) {
  const isSameUser = route.user === view?.profile?.user;
  const isSameItem = route.item === (view?.itemView?.details.item ?? "");
  if (route.item && !isSameItem && !getElement("item").contains(document.activeElement)) {
    itemOpenerKey = document.activeElement.dataset.key;
  }
  // Content that is about to be replaced accepts no input.
  getElement("workspace").inert = !isSameUser;
  getElement("item-content").inert = !isSameItem;
  let [newView, error] = [null, null];
  isLoading = true;
  try {
    newView = await fetchLatestView(route, view, isReload);
  } catch (caughtError) {
    error = caughtError;
  }
  // The hashchange event of a later navigation may still be pending.
  if (buildLink(route) !== buildLink({})) return;
  const isTransient = Boolean(error) && !(error.status < 500);
  [isLoading, shouldRetry] = [false, Boolean(error)];
  getElement("workspace").inert = getElement("item-content").inert = false;
  setViewError(isTransient ? error : null);
  if (isTransient && isSameUser) return;
  view = newView;
  if (error) return renderEmptyState("Nothing to show", error.message);
  renderTotals(view.stats);
  document.body.classList.toggle("read-only", view.stats.read_only);
  if (!view.profile) return renderEmptyGraph(view.stats);
  renderView(route);
  if (!isSameUser || !isSameItem) moveFocus(isSameUser);
}

function renderView(route) {
  const { stats, profile, suggestions, itemView, network } = view;
  if (route.item && !itemView) showToast(`There is no item ${route.item}.`, { isError: true });
  const link = buildLink({ user: profile.user, item: itemView ? route.item : "" });
  history.replaceState(null, "", link);
  document.title = `${truncateText(profile.user)} · graphrec`;
  [getElement("empty-state").hidden, getElement("workspace").hidden] = [true, false];
  renderRecommendations(view, getRoute());
  renderProfile(profile, suggestions);
  renderItem(itemView, stats);
  renderNetwork(profile, network, itemView?.explanation);
}

/** Focuses what navigation opened, or the link that opened the item that was closed. */
function moveFocus(isSameUser) {
  if (document.activeElement.value && document.activeElement.matches("input")) return;
  const opener = [...document.querySelectorAll("a[data-key]")].find(
    (link) => link.dataset.key === itemOpenerKey,
  );
  if (view.itemView) getElement("item-content").scrollTop = 0;
  const heading = getElement(view.itemView ? "item-name" : "user-name");
  (isSameUser && !view.itemView && opener ? opener : heading).focus();
}

function renderEmptyGraph({ read_only: isReadOnly, demo: isDemo }) {
  const command = isDemo ? "graphrec demo" : "graphrec load --ratings FILE --trust FILE";
  const instructions = isReadOnly
    ? "This service is read-only, and its files or mapped graph hold no users."
    : `Add a user here, then items, ratings and links, or run \`${command}\`.`;
  renderEmptyState("There are no users yet", instructions, true);
}

function renderEmptyState(heading, text, hasForm = false) {
  const emptyState = getElement("empty-state");
  emptyState.querySelector("h1").textContent = heading;
  emptyState.querySelector("p").textContent = truncateWords(text);
  getElement("first-user").hidden = !hasForm;
  [emptyState.hidden, getElement("workspace").hidden] = [false, true];
}

const openUser = (user) => navigate(buildUserLink(user));
const openItem = (item) => navigate(buildItemLink(item));
const createUser = (user) => actions.create("users", user).then(() => openUser(user));
const createItem = (item) =>
  actions.create("items", item, { title: item }).then(() => openItem(item));

attachAutocomplete(getElement("find-user"), USER_SOURCE, {
  onSelect: openUser,
  onCreate: createUser,
});
attachAutocomplete(getElement("find-item"), ITEM_SOURCE, {
  onSelect: openItem,
  onCreate: createItem,
});
attachAutocomplete(getElement("add-trust"), USER_SOURCE, {
  onSelect: actions.trust,
  onCreate: actions.trust,
  isWrite: true,
});
attachAutocomplete(getElement("add-block"), USER_SOURCE, {
  onSelect: actions.block,
  isWrite: true,
});
getElement("first-user").addEventListener("submit", (event) => {
  event.preventDefault();
  createUser(event.target.elements.user.value.trim());
});
addEventListener("hashchange", () => refresh());
addEventListener("reload-view", () => refresh({ isReload: true }));
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && getRoute().item) openItem("");
  // In a field that holds text, these keys edit the text.
  const isEditing = event.target.matches("input, select");
  if (event.key === "/" && !isEditing) {
    event.preventDefault();
    getElement("find-user").focus();
  }
  const isUndoKey = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.repeat;
  if (isUndoKey && !(isEditing && event.target.value)) {
    event.preventDefault();
    actions.undo();
  }
});
refresh();
pollService(({ version }) => {
  if (!isLoading && (shouldRetry || version !== view?.stats.version)) refresh({ isSilent: true });
});
