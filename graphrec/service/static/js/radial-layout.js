// The tree of users to draw, and its radial layout around the root user.

const MARGIN = { x: 84, y: 34 };
const HIGHLIGHTED_LEAF_WEIGHT = 4;
const MIN_UNSTAGGERED_FRACTION = 1 / 16;
const DIRECTION_BY_TIE = {
  trusts_user: "in",
  similar: "similarity",
  co_rated: "co-rating",
  same_circle: "shared-neighbor",
};
const SIMILARITY_DIRECTIONS = ["similarity", "co-rating"];

/** Returns the nodes by user id: the `network` members and the paths of `explanation`. */
export function buildTree(network, explanation) {
  const nodes = new Map([[network.user, { user: network.user, role: "self", depth: 0 }]]);

  const [trusted, followers] = [new Set(network.trusted), new Set(network.followers)];

  // A direct link to the root determines the role, whichever path the user is drawn on.
  function addNode(user, via, direction) {
    const depth = nodes.get(via).depth + 1;
    const [isTrusted, isFollower] = [trusted.has(user), followers.has(user)];
    let role = SIMILARITY_DIRECTIONS.includes(direction) ? "similar" : "indirect";
    if (isTrusted || isFollower) {
      role = isTrusted ? "trusted" : "follower";
      if (depth === 1) direction = !isTrusted ? "in" : isFollower ? "both" : "out";
    }
    nodes.set(user, { ...nodes.get(user), user, via, direction, role, depth });
  }

  // Explanation paths are added first, so that they determine each contributor's parent.
  for (const contributor of explanation?.people ?? []) {
    const path = contributor.path.length ? contributor.path : [network.user, contributor.user];
    path.slice(1).forEach((user, step) => {
      if (!nodes.has(user)) addNode(user, path[step], DIRECTION_BY_TIE[contributor.tie] ?? "out");
    });
    nodes.get(contributor.user).contributor = contributor;
  }
  const hasExplanation = nodes.size > 1;
  for (const node of nodes.values()) node.highlighted = hasExplanation;
  for (const { user, via, direction } of network.members) {
    // A trust link from the network overrides an inferred relation.
    if (!nodes.has(user) || nodes.get(user).via === via) addNode(user, via, direction);
  }
  for (const node of nodes.values()) node.dimmed = hasExplanation && !node.highlighted;
  // Network members keep their order, so that highlighting moves few nodes.
  const order = [network.user, ...network.members.map(({ user }) => user), ...nodes.keys()];
  return new Map(order.map((user) => [user, nodes.get(user)]));
}

/** Sets each node's `angle` and `position`. A leaf's arc is proportional to its weight. */
export function computeRadialLayout(nodes, width, height) {
  const nodeList = [...nodes.values()];
  const ringCount = Math.max(1, ...nodeList.map(({ depth }) => depth));
  const getChildren = (parent) => nodeList.filter(({ via }) => via === parent.user);
  const leaves = nodeList.filter((node) => !getChildren(node).length);
  const extent = {
    x: width / 2 - Math.min(MARGIN.x, 0.16 * width),
    y: Math.max(height / 2 - MARGIN.y, 1),
  };
  // Highlighted leaves are on the outer ring, which has the most space for labels.
  const getRadius = (node) =>
    node.highlighted && leaves.includes(node) ? 1 : (node.depth / ringCount) ** 0.8;
  function getLeafWeight(leaf) {
    const parent = nodes.get(leaf.via);
    const inheritedWeight =
      parent?.depth && parent.highlighted
        ? HIGHLIGHTED_LEAF_WEIGHT / getChildren(parent).length
        : 0;
    return leaf.highlighted
      ? HIGHLIGHTED_LEAF_WEIGHT
      : Math.max(inheritedWeight, 1 / (getRadius(leaf) || 1));
  }
  const totalWeight = leaves.reduce((sum, leaf) => sum + getLeafWeight(leaf), 0);
  let [usedWeight, staggerCount] = [0, 0];

  function positionSubtree(node) {
    const children = getChildren(node).map(positionSubtree);
    let turn = (children[0]?.turn + children.at(-1)?.turn) / 2;
    let isStaggered = false;
    if (!children.length) {
      turn = (usedWeight + getLeafWeight(node) / 2) / totalWeight;
      usedWeight += getLeafWeight(node);
      isStaggered =
        getLeafWeight(node) / totalWeight < MIN_UNSTAGGERED_FRACTION && staggerCount++ % 2 === 1;
    }
    const angle = 2 * Math.PI * turn - Math.PI / 2;
    // Labels are adjacent at the top and bottom, so alternate leaves there move inward.
    const distance = getRadius(node) - (isStaggered ? 0.16 * Math.sin(angle) ** 4 : 0);
    const position = {
      x: distance * extent.x * Math.cos(angle),
      y: distance * extent.y * Math.sin(angle),
    };
    return Object.assign(node, { turn, angle, position });
  }

  positionSubtree(nodeList[0]);
}
