// Finds what is wrong with a page's layout. These functions run inside the page, so each may use nothing from outside itself.

/**
 * Names each text and control that is cut off, covered, overlapping, broken up or too small.
 * What a person can scroll to is not cut off, and neither is a line that ends in an ellipsis after a few letters.
 */
export function layoutFaults({ leastFontSize = 12, leastTarget = 0 } = {}) {
  const CONTROLS = "button, input, select, textarea, a[href], summary, [role=application]";
  const AXES = [
    { start: "left", end: "right", overflow: "overflowX", scroll: "scrollLeft", extent: "scrollWidth" },
    { start: "top", end: "bottom", overflow: "overflowY", scroll: "scrollTop", extent: "scrollHeight" },
  ];
  const faults = new Set();
  const root = document.documentElement;
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
  const ancestors = (element) => (element && element !== root ? [element, ...ancestors(element.parentElement)] : []);
  const stickyPart = (element) => ancestors(element).find((part) => getComputedStyle(part).position === "sticky");
  const areRelated = (a, b) => a.contains(b) || b.contains(a);
  const nameOf = (element) => element.ariaLabel || element.textContent || element.id || element.name || element.tagName;
  const report = (fault, ...names) =>
    faults.add(`${fault}: ${names.map((name) => name.trim().replace(/\s+/g, " ").slice(0, 40)).join(" | ")}`);

  function linesOf(text, start = 0, end = text.length) {
    const range = new Range();
    range.setStart(text, start);
    range.setEnd(text, end);
    // A font's box is taller than its letters.
    return [...range.getClientRects()]
      .filter(({ width }) => width > 1)
      .map(({ left, right, top, bottom, height }) => ({
        left,
        right,
        top: top + height / 5,
        bottom: bottom - height / 5,
      }));
  }

  function checkText(text, lines) {
    const size = parseFloat(getComputedStyle(text.parentElement).fontSize);
    if (size < leastFontSize) report("small", text.data);
    const rows = (lines) => new Set(lines.map(({ top }) => Math.round(top / size))).size;
    if (rows(lines) < 2) return;
    if (rows(lines) > 2 && text.length < 3 * rows(lines)) report("a column", text.data);
    for (const { 0: word, index } of text.data.matchAll(/[\p{sc=Latin}\p{sc=Arabic}\d]+/gu))
      if (word.length <= 16 && rows(linesOf(text, index, index + word.length)) > 1) report("a broken word", word);
  }

  /** The part of a box that is in view now. It reports a box that no scrolling would bring into view. */
  function clip(name, box, parent) {
    const [seen, reach] = [{ ...box }, { ...box }];
    for (const part of ancestors(parent)) {
      const [style, bounds] = [getComputedStyle(part), part.getBoundingClientRect()];
      const hasFace = part !== document.body && style.display !== "inline" && style.backgroundColor.startsWith("rgb(");
      for (const { start, end, overflow, scroll, extent } of AXES) {
        if (style[overflow] === "visible" && !hasFace) continue;
        const isOutside = reach[start] < bounds[start] - 1 || reach[end] > bounds[end] + 1;
        if (["auto", "scroll"].includes(style[overflow])) {
          const isReversed = start === "left" && style.direction === "rtl";
          const origin = (isReversed ? bounds[end] - part[extent] : bounds[start]) - part[scroll];
          if (reach[start] < origin - 1) report("before the start of its scrolling", name);
          if (isOutside && bounds[end] - bounds[start] < 24) report("no room to scroll", name);
        } else if (isOutside && !(start === "left" && style.textOverflow === "ellipsis" && bounds.width >= 48)) {
          report("cut off", name);
        }
        [seen[start], seen[end]] = [Math.max(seen[start], bounds[start]), Math.min(seen[end], bounds[end])];
        [reach[start], reach[end]] = [bounds[start], bounds[end]];
      }
    }
    if (seen.left < seen.right && (seen.left < -1 || seen.right > root.clientWidth + 1)) report("off the side", name);
    return seen;
  }

  const middleOf = ({ left, right, top, bottom }) => document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
  const boxes = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let text; (text = walker.nextNode());) {
    const element = text.parentElement;
    if (!text.data.trim() || !isShown(element) || element.matches("details:not([open])")) continue;
    const lines = linesOf(text);
    checkText(text, lines);
    boxes.push(...lines.map((line) => ({ element, name: text.data, ...clip(text.data, line, element) })));
  }
  const controls = [...document.querySelectorAll(CONTROLS)].filter(isShown);
  for (const element of [...controls, ...[...document.querySelectorAll("img, canvas")].filter(isShown)]) {
    const [name, box] = [nameOf(element), element.getBoundingClientRect().toJSON()];
    if (Math.min(box.width, box.height) < leastTarget - 0.5) report("too small for a finger", name);
    // A slider's box has room above and below its thumb.
    if (element.type === "range") Object.assign(box, { top: box.top + 4, bottom: box.bottom - 4 });
    boxes.push({ element, name, ...clip(name, box, element.parentElement) });
  }

  // What scrolls may pass under what is sticky.
  const inView = boxes.filter(({ left, right, top, bottom }) => right - left > 2 && bottom - top > 2);
  const areRivals = (a, b) => !areRelated(a, b) && stickyPart(a) === stickyPart(b);
  inView.forEach((box, index) => {
    const onTop = middleOf(box);
    const hasFace = onTop && isShown(onTop) && getComputedStyle(onTop).backgroundColor.startsWith("rgb(");
    if (hasFace && areRivals(box.element, onTop)) report("covered", box.name, nameOf(onTop));
    for (const other of inView.slice(index + 1)) {
      const meets = ({ start, end }) => Math.min(box[end], other[end]) - Math.max(box[start], other[start]) > 1;
      if (AXES.every(meets) && areRivals(box.element, other.element)) report("overlapping", box.name, other.name);
    }
  });

  // A finger on a pad or a joystick steers and cannot scroll, so each has to be in view whole.
  for (const held of document.querySelectorAll(".pad .keys, .stick"))
    if (held.offsetHeight > held.closest("main").clientHeight) report("taller than the view", nameOf(held));

  const scrolled = [...new Set([root, ...controls.flatMap(ancestors)])];
  const positions = scrolled.map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  for (const control of controls.filter((control) => !control.closest("[data-resting], .readings.new"))) {
    // A slider leaves the pointer to the rail around it.
    const target = control.type === "range" ? control.parentElement : control;
    const isReached = () => target.contains(middleOf(control.getBoundingClientRect()));
    const canScrollTo = (block) => (control.scrollIntoView({ block, inline: "nearest" }), isReached());
    if (!isReached() && !["center", "start", "end"].some(canScrollTo)) report("out of reach", nameOf(control));
  }
  scrolled.forEach((part, index) => part.scrollTo(...positions[index]));
  return [...faults];
}

/**
 * From now on, notes in `window.moves` each control that changes its place or size, however briefly.
 * Those that match `guarded` may move, as long as a press on their old place would reach no other button.
 */
export function watchControls({ guarded = ":not(*)" }) {
  const boxOf = (control) => {
    const { x, y, width, height } = control.getBoundingClientRect();
    return [x, y, width, height];
  };
  // The desk's notices come and go in a dock of their own, which lies over the page.
  const controls = [...document.querySelectorAll(":is(button, input, select, a, [role=application]):not(#dock *)")];
  const boxes = new Map(controls.filter((control) => control.checkVisibility()).map((own) => [own, boxOf(own)]));
  window.moves = [];
  window.controlWatcher?.disconnect();
  window.controlWatcher = new MutationObserver(() => {
    for (const [control, before] of boxes) {
      const now = boxOf(control);
      if (!control.isConnected || now.every((length, index) => Math.abs(length - before[index]) <= 1)) continue;
      const [x, y, width, height] = before;
      const pressed = document
        .elementFromPoint(x + width / 2, y + height / 2)
        ?.closest(":is(button, a, summary):not(#dock *)");
      if (control.matches(guarded) && (pressed ?? control) === control) {
        boxes.set(control, now);
        continue;
      }
      window.moves.push(
        `moved: ${(control.ariaLabel || control.textContent || control.name || control.id).slice(0, 40)}`,
      );
      boxes.delete(control);
    }
  });
  window.controlWatcher.observe(document.body, { subtree: true, childList: true, characterData: true });
}
