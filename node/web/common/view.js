// Updates a page in place. The page describes what it shows, and `updateChildren` changes only what differs, so that
// the focus, selections, typed values and scroll positions stay. Text only ever becomes text nodes, never markup.

/** @typedef {string | boolean | undefined | ((event: any) => unknown)} Property */
/** @typedef {{ tag: string, properties: Record<string, Property>, children: Child[] }} View */
/** @typedef {View | string | false | undefined} Item */
/** @typedef {Item | Item[]} Child */
/** @typedef {{ key: string, node: HTMLElement | Text, item: View | string }} Drawn */

/** @type {WeakMap<HTMLElement, Drawn[]>} */
const drawnChildren = new WeakMap();
/** @type {WeakSet<HTMLSelectElement>} */
const usedSelects = new WeakSet();

/**
 * Describes an element. Its properties are attributes and handlers such as `onclick`, and two more:
 * `key` tells the items of a list apart, and `afterUpdate` is given the element once the page is up to date.
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {Record<string, Property>} properties
 * @param {Child[]} children A child without a key is known by its position, so give `false` for one that is absent.
 * @returns {View}
 */
export function view(tag, properties = {}, ...children) {
  return { tag, properties, children };
}

/**
 * Makes an element's children what is described.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function updateChildren(parent, ...children) {
  /** @type {(() => void)[]} */
  const effects = [];
  patchChildren(parent, children, effects);
  effects.forEach((effect) => effect());
}

/** @type {(parent: HTMLElement, children: Child[], effects: (() => void)[]) => void} */
function patchChildren(parent, children, effects) {
  const previous = new Map(drawnChildren.get(parent)?.map((drawn) => [drawn.key, drawn]));
  // A select forgets its choice when the chosen option moves. One that nobody has used follows its first option.
  const select = parent instanceof HTMLSelectElement ? parent : undefined;
  const isUsed = select && (select.selectedIndex > 0 || usedSelects.has(select) || select === document.activeElement);
  const chosen = isUsed ? select.selectedOptions[0] : undefined;
  if (isUsed) usedSelects.add(select);
  /** @type {Drawn[]} */
  const current = [];
  for (const [key, item] of keyedItems(children)) {
    const old = previous.get(key);
    previous.delete(key);
    const node = old?.node ?? (typeof item === "string" ? new Text() : document.createElement(item.tag));
    patchNode(node, old?.item, item, effects);
    current.push({ key, node, item });
  }
  previous.forEach(({ node }) => node.remove());
  arrangeChildren(parent, current);
  if (chosen && !chosen.selected) chosen.selected = true;
  if (select && !isUsed && select.selectedIndex > 0) select.selectedIndex = 0;
  drawnChildren.set(parent, current);
}

/** @param {Child[]} children */
function keyedItems(children) {
  /** @type {Map<string, View | string>} */
  const items = new Map();
  for (const [position, child] of children.entries()) {
    for (const [index, item] of [child].flat().entries()) {
      if (!item) continue;
      let key = `${position} ` + (typeof item === "string" ? index : `${item.tag} ${item.properties.key ?? index}`);
      while (items.has(key)) key += " again";
      items.set(key, item);
    }
  }
  return items;
}

/** @type {(node: HTMLElement | Text, old: Item, item: View | string, effects: (() => void)[]) => void} */
function patchNode(node, old, item, effects) {
  if (typeof item === "string" || node instanceof Text) {
    if (item !== old) node.textContent = String(item);
    return;
  }
  const before = typeof old === "object" ? old.properties : {};
  for (const name of Object.keys({ ...before, ...item.properties })) {
    const value = item.properties[name];
    if (name === "afterUpdate" && typeof value === "function") effects.push(() => value(node));
    else if (name === "key" || value === before[name]) continue;
    else if (name.startsWith("on")) Reflect.set(node, name, value ?? null);
    else if (typeof value === "string") node.setAttribute(name, value);
    else node.toggleAttribute(name, Boolean(value));
  }
  patchChildren(node, item.children, effects);
}

/**
 * Puts nodes in order. A node that is moved loses the focus, so the others move around the one that has it.
 * @type {(parent: HTMLElement, wanted: Drawn[]) => void}
 */
function arrangeChildren(parent, wanted) {
  let next = parent.firstChild;
  for (const { node } of wanted) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
