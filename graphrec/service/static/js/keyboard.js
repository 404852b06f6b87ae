// Roving tabindex: Tab stops at one row of a `data-roving` list, and arrow keys change the row.

const CONTROL_SELECTOR = "a, button";

const findControls = (row) => [...row.querySelectorAll(CONTROL_SELECTOR)];

function setActiveRow(row) {
  for (const control of findControls(row.parentElement)) {
    control.tabIndex = row.contains(control) ? 0 : -1;
  }
}

/** Makes the first row active in `root`, if it is a roving list, and in each list under it. */
export function resetTabStops(root) {
  for (const list of [root, ...root.querySelectorAll("[data-roving]")]) {
    if (list.matches("[data-roving]") && list.firstElementChild) {
      setActiveRow(list.firstElementChild);
    }
  }
}

addEventListener("focusin", ({ target }) => {
  const row = target.closest("[data-roving] > *");
  if (row) setActiveRow(row);
});

addEventListener("keydown", (event) => {
  const row = event.target.closest?.("[data-roving] > *");
  const nextRow = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling };
  if (!nextRow[event.key]) return;
  event.preventDefault();
  const controls = findControls(nextRow[event.key]);
  (controls[findControls(row).indexOf(event.target)] ?? controls[0])?.focus();
});
