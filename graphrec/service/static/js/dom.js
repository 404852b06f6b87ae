// DOM helpers. Data only becomes text nodes and attribute values, never markup.

import { resetTabStops } from "./keyboard.js";

const SVG_TAGS = ["g", "line", "circle", "text"];
const renderedHtml = new WeakMap();

export const getElement = (id) => document.getElementById(id);

/**
 * Creates an element, as in `createElement("a.muted", { href }, "text")`.
 * A function in `attributes` is an event listener. Children that are false or null are omitted.
 */
export function createElement(tagAndClasses, attributes = {}, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const element = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...toNodeList(children));
  return element;
}

/**
 * Replaces `parent`'s child elements, restoring focus by `data-key` or else by position.
 * Equal markup is left in place, so a listener may depend only on what the markup contains.
 */
export function replaceContent(parent, ...children) {
  const elements = toNodeList(children);
  const html = elements.map((element) => element.outerHTML).join("");
  if (renderedHtml.get(parent) === html) return;
  renderedHtml.set(parent, html);
  const focusIndex = findKeyedElements(parent).indexOf(document.activeElement);
  const focusedKey = document.activeElement?.dataset.key;
  parent.replaceChildren(...elements);
  resetTabStops(parent);
  if (focusIndex < 0) return;
  const candidates = findKeyedElements(parent);
  const sameElement = candidates.find((element) => element.dataset.key === focusedKey);
  (sameElement ?? candidates[focusIndex] ?? candidates.at(-1))?.focus({ preventScroll: true });
}

/** Sets the text of a live region only if it differs, since a screen reader would repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const toNodeList = (children) =>
  children.flat().filter((child) => child != null && child !== false);

const findKeyedElements = (parent) => [...parent.querySelectorAll("[data-key]")];
