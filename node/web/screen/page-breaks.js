// Cuts a board that is too tall into pages, as a printer would, by where its parts are when it is laid out whole.
//
// Pages break between groups. A group that is taller than a page gets pages of its own, which break between its gauges,
// and a gauge that is taller than a page breaks between its bars.

/** What may go on different pages. */
export const BOARD_ITEMS = "#gauges > *, .gauge-list > *, .gauge-list .bar";
const INNER_LISTS = ".gauge-list, .gauge-list .bars";

// A page costs 1. Splitting a group costs more than any number of pages, and cutting something off more than any split.
export const SPLIT_COST = 1e4;
export const UNFIT_COST = 1e8;

/**
 * @param {Element} list
 * @param {number} room The height that a page has for the list.
 * @returns {{ pages: Element[][], cost: number }}
 */
export function breakIntoPages(list, room) {
  /** @type {Element[][]} */
  const pages = [];
  let cost = 0;
  /** Where the last page begins, if it may take more. */
  let top = -Infinity;
  for (const item of list.children) {
    const box = item.getBoundingClientRect();
    const inner = item.querySelector(INNER_LISTS);
    const hasRowToItself = box.width > list.clientWidth - 1;
    if (box.height > room && inner && hasRowToItself) {
      const heading = box.height - inner.getBoundingClientRect().height;
      const split = breakIntoPages(inner, room - heading);
      pages.push(...split.pages);
      cost += SPLIT_COST + split.cost;
      top = -Infinity;
      continue;
    }
    if (box.height > room) cost += UNFIT_COST;
    if (box.bottom - top > room) {
      pages.push([]);
      cost += 1;
      top = box.top;
    }
    pages[pages.length - 1].push(item);
  }
  return { pages, cost };
}
