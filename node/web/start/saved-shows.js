// The ways to begin a show: from a template, a demo, a saved show or a file.

import { view } from "../common/view.js";
import { act, button, lineForm, page } from "./connection.js";

/** @import { Listing } from "./state" */

const TEMPLATES = { quiz: "New quiz", poll: "New poll", game: "New game" };
const DEMOS = { pong: "Pong", arkanoid: "Arkanoid", poll: "Poll", quiz: "Quiz", lights: "Lights" };

/** A node that carries another's show gives that up when it changes its role. */
export const mayLeaveCarriedShow = () =>
  !page.state?.is_carrying || confirm("This node carries another show, which may then end. Go on?");

/** @type {(path: string, keys: Record<string, string>, body?: Blob) => Promise<void>} */
async function begin(path, keys, body) {
  if (mayLeaveCarriedShow() && (await act(path, keys, body)) !== undefined) scrollTo(0, 0);
}

let newTitle = "";

export function beginSection() {
  const oninput = (/** @type {{ currentTarget: HTMLInputElement }} */ event) => (newTitle = event.currentTarget.value);
  const title = {
    value: newTitle,
    "aria-label": "Title",
    placeholder: "Title",
    maxlength: "100",
    dir: "auto",
    oninput,
  };
  const templates = Object.entries(TEMPLATES).map(([template, label]) =>
    button(label, () => begin("/begin", { template, text: newTitle }), { class: "primary" }),
  );
  const demos = Object.entries(DEMOS).map(([demo, label]) => button(label, () => begin("/begin", { demo })));
  return view(
    "section",
    { key: "begin", "aria-label": "Begin a show" },
    view("h2", {}, "Begin a show"),
    view("div", { class: "buttons" }, view("input", title)),
    view("div", { class: "buttons" }, templates),
    view("h3", {}, "Or try a demo, with simulated people"),
    view("div", { class: "buttons" }, demos),
  );
}

/** @param {Listing} listing */
export function savedSection({ folder, shows }) {
  const items = shows.map(({ file, title, error }) => {
    const words = view("span", {}, view("bdi", {}, title ?? file), view("small", {}, error ?? file));
    const host = button("Host", () => begin("/begin", { text: file }), { "aria-label": `Host ${title}` });
    return view("li", { key: file, class: "item" }, words, !error && host);
  });
  const onchange = async (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget }) => {
    const [file] = currentTarget.files ?? [];
    if (file) await begin("/import", { text: file.name }, file);
    currentTarget.value = "";
  };
  const pick = () => document.getElementById("file")?.click();
  return view(
    "section",
    { key: "saved", "aria-label": "Saved shows" },
    view("h2", {}, "Saved shows"),
    items.length > 0 && view("ul", {}, items),
    view("div", { class: "buttons" }, button("Open a file…", pick)),
    view("input", { id: "file", type: "file", hidden: true, onchange }),
    view(
      "details",
      {},
      view("summary", {}, "A file with scripts or pages"),
      view("small", {}, `Put its folder in ${folder}, where saved shows are. Or host it where it is:`),
      lineForm("The file's path", "Host it", (keys) => begin("/begin", keys)),
    ),
  );
}
