// The totals, the health of the service and the activity of the page, in the top bar.

import { get } from "./api.js";
import { getElement, setText } from "./dom.js";
import { formatCount, truncateWords } from "./format.js";

const POLL_INTERVAL_MS = 2_000;
const POLL_TIMEOUT_MS = 5_000;
const NEO4J_STATE_LABELS = {
  up: "Live",
  down: "Neo4j is down: read-only",
  none: "From files: read-only",
};

const activities = new Set();
let health = null;
let viewError = null;

export function renderTotals({ users, items, ratings, trusts }) {
  getElement("totals").textContent = [
    formatCount(users, "user"),
    formatCount(items, "item"),
    formatCount(ratings, "rating"),
    formatCount(trusts, "trust link"),
  ].join(" · ");
}

/** Shows `label` in the badge until `promise` settles or the same `owner` starts another. */
export function trackActivity(label, promise, owner = Symbol()) {
  const activity = { label, owner };
  for (const other of activities) if (other.owner === owner) activities.delete(other);
  activities.add(activity);
  renderBadge();
  return promise.finally(() => (activities.delete(activity), renderBadge()));
}

/** Records why the view on screen could not be reloaded, or null once it has been. */
export function setViewError(error) {
  viewError = error;
  renderBadge();
}

/** Polls the service while the page is visible, and passes each `/stats` to `onStats`. */
export function pollService(onStats) {
  let timer;

  async function poll() {
    if (document.hidden) return;
    try {
      await Promise.all([
        get(["stats"], {}, POLL_TIMEOUT_MS).then(onStats),
        get(["health"], {}, POLL_TIMEOUT_MS).then((response) => (health = response)),
      ]);
    } catch (error) {
      health = { detail: error.message };
    }
    renderBadge();
    clearTimeout(timer);
    timer = setTimeout(poll, POLL_INTERVAL_MS);
  }

  document.addEventListener("visibilitychange", poll);
  poll();
}

function describeHealth() {
  if (!health) return "";
  const isStale = viewError || (health.neo4j === "up" && health.status !== "ok");
  if (isStale && health.neo4j) return "May be out of date";
  return NEO4J_STATE_LABELS[health.neo4j] ?? "The service is down";
}

function renderBadge() {
  const [activity] = activities;
  const isDegraded = Boolean(viewError || (health && health.status !== "ok"));
  const badge = getElement("health");
  setText(badge, activity?.label ?? describeHealth());
  badge.classList.toggle("busy", Boolean(activity));
  badge.classList.toggle("degraded", isDegraded);
  setText(getElement("health-detail"), truncateWords(health?.detail ?? viewError?.message ?? ""));
}
