// Fetching everything that the page shows for a route.

import { findEntry, get } from "./api.js";

const LIST_LENGTH = 10;
const SUGGESTION_COUNT = 5;
const MAX_CONTRIBUTORS = 12;

/**
 * Returns the view of `route`. With no users in the graph, it holds only `stats`.
 * `currentView` is the view on screen, whose lists are reused unless `isReload` or out of date.
 */
export async function fetchView(route, currentView, isReload) {
  const stats = await get(["stats"]);
  if (!stats.users) return { stats };
  const user = route.user || (await get(["users"], { n: 1 }))[0].user;
  const listKey = JSON.stringify([user, route.method, route.compare, route.category]);
  const sameListView = currentView?.listKey === listKey ? currentView : null;
  const canReuse = sameListView?.stats.version === stats.version && !isReload;
  const [userView, itemView] = await Promise.all([
    canReuse ? sameListView : fetchUserView(user, route, sameListView),
    route.item ? fetchItemView(user, route).catch(ignoreNotFound) : null,
  ]);
  const people = itemView?.explanation.people ?? [];
  const include = [...new Set(people.flatMap((person) => [person.user, ...person.path]))];
  const network = await get(["users", user, "network"], { include });
  return { ...userView, stats, listKey, itemView, network };
}

function ignoreNotFound(error) {
  if (error.status !== 404) throw error;
  return null;
}

async function fetchUserView(user, { method, compare, category }, previousView) {
  // Browsing here is not an impression on the site.
  const query = { n: LIST_LENGTH, category, track: false };
  const [profile, suggestions, ...lists] = await Promise.all([
    get(["users", user]),
    get(["users", user, "suggestions"], { n: SUGGESTION_COUNT }),
    ...[...new Set([method, compare])]
      .filter(Boolean)
      .map((method) => get(["users", user, "recommendations"], { ...query, method })),
  ]);
  const isReordered = previousView && serializeOrder(previousView.lists) !== serializeOrder(lists);
  const previousLists = isReordered ? previousView.lists : previousView?.previousLists;
  return { profile, suggestions, lists, previousLists };
}

const serializeOrder = (lists) =>
  JSON.stringify(lists.map(({ items }) => items.map(({ item }) => item)));

async function fetchItemView(user, { item, method, explain }) {
  const [details, explanation, trusted, similar, rating, dismissal] = await Promise.all([
    get(["items", item]),
    get(["users", user, "explanations", item], {
      method: explain || method,
      people: MAX_CONTRIBUTORS,
    }),
    get(["users", user, "items", item, "trusted-ratings"]),
    get(["items", item, "similar"], { user, n: LIST_LENGTH, track: false }),
    findEntry(user, "ratings", item),
    findEntry(user, "dismissals", item),
  ]);
  const [ownRating, isDismissed] = [rating?.rating, Boolean(dismissal)];
  return { details, explanation, trusted, similar, ownRating, isDismissed };
}
