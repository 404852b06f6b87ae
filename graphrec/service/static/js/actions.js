// The writes, which run one at a time, and their undo stack.

import { findEntry, put, remove } from "./api.js";
import { getItemName, truncateText } from "./format.js";
import { trackActivity } from "./status-bar.js";
import { showError, showToast } from "./widgets.js";

/**
 * `getUser` returns the id of the user on screen, and `refresh` reloads the view after a write.
 * Each action reads the user at once, so navigating while it is queued cannot change its target.
 */
export function createActions(getUser, refresh) {
  const undoStack = [];
  let queue = Promise.resolve();

  /** Queues `write`, which returns the `message` to show and, optionally, a `revert` function. */
  function enqueue(write) {
    queue = queue.then(async () => {
      try {
        const { message, revert, isUndo } = (await write()) ?? {};
        if (revert) undoStack.push({ message, revert });
        const canUndo = revert || (isUndo && undoStack.length > 0);
        if (message) showToast(message, { undo: canUndo ? undo : undefined });
      } catch (error) {
        showError(error);
      }
      // Also after an error, since a write that timed out may have been committed.
      refresh();
    });
    return trackActivity("Saving…", queue);
  }

  const undo = () =>
    enqueue(async () => {
      const entry = undoStack.at(-1);
      if (!entry) return { message: "There is nothing to undo." };
      await entry.revert();
      undoStack.pop();
      return { message: `Undone: ${entry.message}`, isUndo: true };
    });

  const actions = Object.entries(USER_WRITES).map(([name, write]) => [
    name,
    (...parameters) => {
      const user = getUser();
      return enqueue(() => write(user, ...parameters));
    },
  ]);
  // An empty body creates the user or item, and leaves an existing one unchanged.
  const create = (collection, id, body = {}) =>
    new Promise((resolve) =>
      enqueue(async () => {
        await put([collection, id], body);
        resolve();
        return { message: `Added ${truncateText(id)}.` };
      }),
    );
  return { ...Object.fromEntries(actions), undo, create };
}

/** Reads the entry `id` of `user`'s `collection`, and returns it with a function to restore it. */
async function saveEntry(user, collection, id) {
  const path = ["users", user, collection, id];
  const entry = await findEntry(user, collection, id);
  const body = {
    ratings: { rating: entry?.rating, at: entry?.at, private: entry?.private },
    trusts: { weight: entry?.weight },
  }[collection];
  async function restore() {
    // The store keeps the later of two ratings, so the current one is removed first.
    if (!entry || collection === "ratings") await remove(path);
    if (entry) await put(path, body);
  }
  return { path, entry, restore };
}

async function removeEntry(user, collection, id, message) {
  const { path, entry, restore } = await saveEntry(user, collection, id);
  if (!entry) return undefined;
  await remove(path);
  return { message, revert: restore };
}

/** Adds `other` to `collection`, which removes them from `oppositeCollection`. */
async function addLink(user, other, collection, oppositeCollection) {
  const [link, oppositeLink] = await Promise.all(
    [collection, oppositeCollection].map((name) => saveEntry(user, name, other)),
  );
  // Writing an existing trust link again would reset its weight.
  if (link.entry) return { message: describeLink(user, `already ${collection}`, other) };
  await put(link.path);
  const revert = oppositeLink.entry ? oppositeLink.restore : link.restore;
  return { message: describeLink(user, `now ${collection}`, other), revert };
}

const describeLink = (user, verb, other) => `${truncateText(user)} ${verb} ${truncateText(other)}.`;

const formatItem = (entry) => truncateText(getItemName(entry));

const USER_WRITES = {
  async rate(user, item, rating) {
    const { path, entry, restore } = await saveEntry(user, "ratings", item.item);
    if (entry?.rating === rating) return undefined;
    await put(path, { rating, private: entry?.private });
    return { message: `Rated ${formatItem(item)} ${rating}.`, revert: restore };
  },
  async dismiss(user, item) {
    const path = ["users", user, "dismissals", item.item];
    const { changed } = await put(path);
    return changed && { message: `Dismissed ${formatItem(item)}.`, revert: () => remove(path) };
  },
  unrate: (user, item) =>
    removeEntry(user, "ratings", item.item, `Removed the rating of ${formatItem(item)}.`),
  undismiss: (user, item) =>
    removeEntry(user, "dismissals", item.item, `${formatItem(item)} is no longer dismissed.`),
  trust: (user, other) => addLink(user, other, "trusts", "blocks"),
  block: (user, other) => addLink(user, other, "blocks", "trusts"),
  untrust: (user, other) =>
    removeEntry(user, "trusts", other, describeLink(user, "no longer trusts", other)),
  unblock: (user, other) =>
    removeEntry(user, "blocks", other, describeLink(user, "no longer blocks", other)),
};
