// The trust network, its caption, and the actions on the selected user.

import { createElement, getElement, replaceContent } from "./dom.js";
import { formatCount, formatNumber, getItemName } from "./format.js";
import { createGraphView } from "./graph-view.js";
import { buildTree } from "./radial-layout.js";
import { buildUserLink, navigate } from "./router.js";
import { renderWriteButton } from "./widgets.js";

export function createNetworkPanel(actions) {
  const showGraph = createGraphView(getElement("graph-view"), {
    onSelect: renderNodeDetails,
    onOpen: (user) => navigate(buildUserLink(user)),
  });

  function renderNodeDetails(node) {
    if (!node?.depth) return replaceContent(getElement("node-details"));
    const { user, role } = node;
    const [text, action] =
      role === "trusted" ? ["Stop trusting", actions.untrust] : ["Trust", actions.trust];
    replaceContent(
      getElement("node-details"),
      createElement("strong.truncated", { dir: "auto" }, user),
      createElement("span.muted.truncated", {}, describeRelation(node)),
      renderWriteButton(text, `${text} ${user}`, () => action(user), "trust"),
      renderWriteButton("Block", `Block ${user}`, () => actions.block(user)),
      createElement("a", { href: buildUserLink(user) }, "Open"),
    );
  }

  return function render(profile, network, explanation) {
    const nodes = buildTree(network, explanation);
    getElement("network-caption").textContent = explanation?.people.length
      ? `The people behind ${getItemName(explanation)}`
      : buildCaption(profile, [...nodes.values()]);
    showGraph(nodes);
  };
}

function buildCaption({ trusts }, nodes) {
  const drawnCount = nodes.filter(({ role }) => role === "trusted").length;
  if (!trusts) return "Trusts nobody yet";
  if (drawnCount < trusts) {
    return `The strongest ${drawnCount} of ${formatNumber(trusts)} links, and some of theirs`;
  }
  return `${formatCount(trusts, "link")}, and the strongest of theirs`;
}

function describeRelation({ via, direction }) {
  return {
    out: `is trusted by ${via}`,
    in: `trusts ${via}`,
    both: `and ${via} trust each other`,
    similarity: `rates like ${via}`,
    "co-rating": `rated the same items as ${via}`,
    "shared-neighbor": `is linked to ${via}`,
  }[direction];
}
