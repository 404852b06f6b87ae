// The buttons, or the number field, that rate an item.

import { createElement } from "./dom.js";
import { formatNumber } from "./format.js";

const FIVE_STARS = [1, 2, 3, 4, 5];
const MAX_BUTTON_COUNT = 11;

/** Renders the choices that `stats` allows. `ownRating` is the user's rating, if there is one. */
export function renderRatingControl(stats, item, ownRating, rate) {
  const { values, isComplete } = getRatingChoices(stats);
  const renderButton = (value) =>
    createElement(
      "button",
      {
        "aria-label": `Rate ${value}`,
        "aria-pressed": value === ownRating,
        "data-key": `rate ${value}`,
        click: () => rate(value),
      },
      formatNumber(value),
    );
  const customRating = values.includes(ownRating) ? undefined : ownRating;
  return createElement(
    "div.rate",
    { role: "group", "aria-label": "Rate the item", "data-item": item },
    createElement("span.muted", {}, "Rate"),
    values.map(renderButton),
    (!isComplete || customRating !== undefined) &&
      renderField(stats.rating_scale, customRating, rate),
  );
}

/** Returns the button `values`, and whether they cover the scale, so that no field is needed. */
function getRatingChoices({ rating_scale: scale, rating_values: usedValues }) {
  if (!scale) {
    const isStars = usedValues.every((value) => FIVE_STARS.includes(value));
    return { values: isStars ? FIVE_STARS : [], isComplete: false };
  }
  const [minimum, maximum] = scale;
  const step = [1, 0.5].find((step) => [...scale, ...usedValues].every((v) => v % step === 0));
  const length = (maximum - minimum) / step + 1;
  if (!(length <= MAX_BUTTON_COUNT)) return { values: [], isComplete: false };
  return { values: Array.from({ length }, (_, index) => minimum + index * step), isComplete: true };
}

function renderField(scale, value, rate) {
  const input = createElement("input", {
    type: "number",
    step: "any",
    required: "",
    value: value ?? "",
    "aria-label": "Rating",
    "data-key": "rating",
    ...(scale
      ? { min: scale[0], max: scale[1], placeholder: scale.join("–") }
      : { placeholder: "Other" }),
  });
  const submit = (event) => (event.preventDefault(), rate(input.valueAsNumber));
  const button = createElement("button.small", { "data-key": "save" }, "Save");
  return createElement("form", { submit }, input, button);
}
