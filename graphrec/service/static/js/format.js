// Formatting of numbers, counts and names.

const MAX_NAME_LENGTH = 40;

export const formatNumber = (value) => value.toLocaleString("en");

export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;

export const formatRating = (rating) => `★ ${formatNumber(rating)}`;

export const getItemName = ({ item, title }) => title ?? `Item ${item}`;

export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Cuts `text` to `maxLength` characters. Ids often share a prefix, so both ends are kept. */
export function truncateText(text, maxLength = MAX_NAME_LENGTH) {
  const characters = [...text];
  if (characters.length <= maxLength) return text;
  return [...characters.slice(0, maxLength - 5), "…", ...characters.slice(-4)].join("");
}

/** Truncates each long word of `sentence`, such as an id that the service quotes. */
export const truncateWords = (sentence) => sentence.replace(/\S+/g, (word) => truncateText(word));
