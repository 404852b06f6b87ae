// The view state, kept in the URL fragment so that Back works and a view can be shared.

// `explain` is the method that explains `item`, if it is not `method`.
const DEFAULTS = { user: "", method: "auto", compare: "", category: "", item: "", explain: "" };

export const getRoute = () => ({
  ...DEFAULTS,
  ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
});

export function buildLink(changes) {
  const entries = Object.entries({ ...getRoute(), ...changes });
  return `#${new URLSearchParams(entries.filter(([name, value]) => value !== DEFAULTS[name]))}`;
}

export const buildUserLink = (user) => buildLink({ user, item: "", explain: "" });

export const buildItemLink = (item, explain = "") => buildLink({ item, explain });

/** Opens `link`. If it is the current one, the view is reloaded. */
export function navigate(link) {
  if (link === buildLink({})) dispatchEvent(new Event("reload-view"));
  else location.hash = link;
}
