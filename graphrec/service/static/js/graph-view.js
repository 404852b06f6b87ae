// The trust network in SVG, with node selection by pointer and arrow keys. It always fits its
// frame, so it takes no wheel or drag events from the page.

import { createElement, getElement, replaceContent } from "./dom.js";
import { placeLabels } from "./label-layout.js";
import { computeRadialLayout } from "./radial-layout.js";

const NODE_SIZES = { self: 32, trusted: 18, follower: 15, similar: 15, indirect: 11 };
const NODE_STATES = ["highlighted", "dimmed", "contributor", "unlabelled"];
const EDGE_GAP = 4;
const ARROW_KEY_STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

export function createGraphView(container, { onSelect, onOpen }) {
  const layer = getElement("graph-elements");
  const getEventUser = ({ target }) => target.closest(".node")?.dataset.user ?? null;
  let nodes = new Map();
  let selectedUser = null;

  function render() {
    const { clientWidth: width, clientHeight: height } = container;
    if (!nodes.size || !width) return;
    computeRadialLayout(nodes, width, height);
    const nodeList = [...nodes.values()];
    for (const node of nodeList) node.size = getNodeSize(node);
    placeLabels(nodeList, width, height);
    layer.setAttribute("transform", `translate(${width / 2} ${height / 2})`);
    // SVG paints in document order, so dimmed elements come first.
    nodeList.sort((a, b) => b.dimmed - a.dimmed);
    replaceContent(
      layer,
      nodeList.map((node) => node.depth > 0 && renderEdge(nodes.get(node.via), node)),
      nodeList.map(renderNode),
    );
    selectNode(selectedUser);
  }

  function selectNode(user) {
    selectedUser = nodes.has(user) ? user : null;
    for (const element of layer.querySelectorAll(".node")) {
      element.classList.toggle("selected", element.dataset.user === selectedUser);
    }
    onSelect(nodes.get(selectedUser));
  }

  container.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && selectedUser !== null) onOpen(selectedUser);
    if (event.key === "Escape") selectNode(null);
    if (!ARROW_KEY_STEPS[event.key]) return;
    event.preventDefault();
    const cycle = [...nodes.values()].filter(({ depth }) => depth);
    cycle.sort((a, b) => a.depth - b.depth || a.turn - b.turn);
    const nextIndex =
      cycle.findIndex(({ user }) => user === selectedUser) + ARROW_KEY_STEPS[event.key];
    selectNode(cycle.at(Math.max(nextIndex, -1) % cycle.length)?.user);
  });
  container.addEventListener("click", (event) => selectNode(getEventUser(event)));
  container.addEventListener("dblclick", () => selectedUser !== null && onOpen(selectedUser));
  new ResizeObserver(render).observe(container);

  return function show(newNodes) {
    const [oldRoot] = nodes.keys();
    const [newRoot] = newNodes.keys();
    if (oldRoot !== newRoot) selectedUser = null;
    nodes = newNodes;
    render();
  };
}

function getNodeSize({ contributor, role, dimmed }) {
  if (contributor) return 13 + 20 * Math.sqrt(Math.max(contributor.share, 0));
  return NODE_SIZES[role] * (dimmed ? 0.7 : 1);
}

function renderNode(node) {
  const { user, role, label, labelBounds, size, position } = node;
  return createElement(
    ["g.node", role, ...NODE_STATES.filter((state) => node[state])].join("."),
    { "data-user": user },
    createElement("circle", { cx: position.x, cy: position.y, r: size / 2 }),
    createElement("text", { x: labelBounds.x, y: labelBounds.y }, label),
  );
}

function renderEdge(parent, child) {
  const [start, end] = [parent.position, child.position];
  const angle = Math.atan2(end.y - start.y, end.x - start.x);
  const [startGap, endGap] = [parent, child].map(({ size }) => size / 2 + EDGE_GAP);
  const states = ["highlighted", "dimmed"].filter((state) => child[state]);
  return createElement(["line.edge", child.direction, ...states].join("."), {
    x1: start.x + startGap * Math.cos(angle),
    y1: start.y + startGap * Math.sin(angle),
    x2: end.x - endGap * Math.cos(angle),
    y2: end.y - endGap * Math.sin(angle),
  });
}
