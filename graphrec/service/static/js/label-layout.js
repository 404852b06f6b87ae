// Greedy label placement, so that no label overlaps another label or a node.

import { formatRating, truncateText } from "./format.js";

const MAX_LABEL_LENGTH = 12;
const LABEL_HEIGHT = 14;
const LABEL_GAP = 4;
const measureContext = document.createElement("canvas").getContext("2d");

/** Sets each node's `label` and `labelBounds`. A node with no free side is `unlabelled`. */
export function placeLabels(nodes, width, height) {
  const visibleNodes = nodes.filter(({ dimmed }) => !dimmed).sort((a, b) => a.depth - b.depth);
  const occupiedBoxes = visibleNodes.map(({ position, size }) =>
    createBox(position.x, position.y, size, size),
  );
  const isFree = (bounds) =>
    Math.abs(bounds.x) + bounds.width / 2 <= width / 2 &&
    Math.abs(bounds.y) + bounds.height / 2 <= height / 2 &&
    !occupiedBoxes.some((other) => boxesOverlap(bounds, other));

  for (const node of nodes) {
    const id = truncateText(node.user, MAX_LABEL_LENGTH);
    node.label = node.contributor ? `${id} ${formatRating(node.contributor.rating)}` : id;
    [node.labelBounds, node.unlabelled] = [getLabelBounds(node, rankSides(node)[0]), true];
  }
  for (const node of visibleNodes) {
    const bounds = rankSides(node)
      .map((side) => getLabelBounds(node, side))
      .find(isFree);
    if (!bounds && node.depth) continue;
    [node.labelBounds, node.unlabelled] = [bounds ?? node.labelBounds, false];
    occupiedBoxes.push(node.labelBounds);
  }
}

/** Returns the label sides in order of preference, outward first. */
function rankSides({ depth, angle }) {
  if (!depth) return ["below", "above"];
  const horizontal = Math.cos(angle) > 0 ? ["right", "left"] : ["left", "right"];
  const vertical = Math.sin(angle) < 0 ? ["above", "below"] : ["below", "above"];
  const [first, second] =
    Math.abs(Math.cos(angle)) > 0.4 ? [horizontal, vertical] : [vertical, horizontal];
  return [first[0], second[0], second[1], first[1]];
}

function getLabelBounds({ label, size, position, contributor, depth }, side) {
  const bold = contributor || !depth ? "bold" : "";
  const { fontFamily } = getComputedStyle(document.body);
  measureContext.font = `${bold} ${depth ? 12 : 14}px ${fontFamily}`;
  const { width } = measureContext.measureText(label);
  const x = ({ left: -1, right: 1 }[side] ?? 0) * ((size + width) / 2 + LABEL_GAP);
  const y = ({ above: -1, below: 1 }[side] ?? 0) * ((size + LABEL_HEIGHT) / 2 + LABEL_GAP);
  return createBox(position.x + x, position.y + y, width + LABEL_GAP, LABEL_HEIGHT);
}

const createBox = (x, y, width, height) => ({ x, y, width, height });

const boxesOverlap = (a, b) =>
  Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;
