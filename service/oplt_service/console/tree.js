// The label tree. A node's children are fetched when it is opened, a page at a time.

import { fill, h } from "./dom.js";
import { called, count } from "./format.js";
import { loader, problems } from "./tasks.js";
import { steer } from "./treekeys.js";
import { empty, labelName, meter } from "./widgets.js";

const SIZE = 50;

export function treePage({ api, query, signal }) {
  const { element: problem, guard } = problems();
  const tree = steer(h("ul", { class: "tree", role: "tree", "aria-label": "Label tree" }));
  const holder = h("div", {});

  /** A failure is shown under the node that was to open. */
  async function attempt(item, task) {
    if (await guard(task)) item.firstChild.after(problem);
  }

  /** A node's element. `path` leads on from it to a node that must be in view. */
  function branch(node, whole, path = []) {
    const title = h("span", { class: "title" }, describe(node));
    const inner = node.label === null;
    const size = inner && h("span", { class: "soft number" }, `${count(node.leaves)} ${node.leaves === 1 ? "leaf" : "leaves"}`);
    const item = treeItem(`node-${node.id}`, title, size, inner && meter(node.leaves / whole));
    if (!inner) return { item };

    const group = h("ul", { role: "group", hidden: true });
    const more = treeItem(`more-${node.id}`, h("span", { class: "title more" }));
    const shown = new Set();
    let fetched = 0;
    let loading = null;

    function place(child, onward) {
      shown.add(child.id);
      const made = branch(child, node.leaves, onward);
      group.append(made.item);
      return made;
    }

    async function fetchPage() {
      const { children, total } = await api.get("/tree", { node: node.id, offset: fetched, limit: SIZE });
      fetched += children.length;
      const focused = document.activeElement === more;
      const [first] = children.filter(({ id }) => !shown.has(id)).map((child) => place(child, child.id === path[0]?.id ? path.slice(1) : []));
      more.remove();
      fill(more.querySelector(".more"), `Show more (${count(total - fetched)} left)`);
      if (fetched < total) group.append(more);
      if (focused) (first?.item ?? item).focus();
    }

    const load = () => (loading ??= fetchPage().finally(() => (loading = null)));

    async function open(wanted) {
      if (wanted && !fetched) await load();
      group.hidden = !wanted;
      item.ariaExpanded = String(wanted);
    }

    // The path's next node goes first, as it might lie hundreds of pages in.
    const next = path.length > 0 && place(path[0], path.slice(1));
    item.append(group);
    item.ariaExpanded = "false";
    item.addEventListener("activate", () => attempt(item, () => open(group.hidden)));
    more.addEventListener("activate", () => attempt(more, load));
    return { item, reveal: () => Promise.all([open(true), next.reveal?.()]) };
  }

  async function ancestry(id) {
    const { node } = await api.get("/tree", id === null ? { limit: 1 } : { node: id, limit: 1 });
    return node.parent === null ? [node] : [...(await ancestry(node.parent)), node];
  }

  const start = loader(async () => {
    let wanted = query.get("node");
    // A link may be older than the tree, which each rebuild makes anew.
    const [root, ...path] = await ancestry(wanted).catch((error) => (error.code === "not_found" && wanted ? ancestry((wanted = null)) : Promise.reject(error)));
    if (!root.leaves) return fill(holder, empty("The tree is empty", "It grows a leaf for each new label."));
    const { item, reveal } = branch(root, root.leaves, path);
    item.tabIndex = 0;
    await reveal?.();
    fill(holder, fill(tree, item));
    if (wanted === null) return;
    const row = document.getElementById(`node-${(path.at(-1) ?? root).id}`);
    row.classList.add("found");
    row.parentElement.focus();
  }, signal);

  start.load();
  return h("section", { class: "card stack" },
    h("div", {},
      h("h2", {}, "Label tree"),
      h("p", { class: "soft" }, "Each label has a leaf, or after a merge several. A group is named by its most used labels. Arrow keys move, open and close.")),
    start.element, holder);
}

function treeItem(id, ...content) {
  return h("li", { role: "treeitem", tabindex: -1, "aria-labelledby": id }, h("div", { class: "node", id }, ...content));
}

function describe({ label, parent, leaves, top_labels }) {
  if (label !== null) return labelName(top_labels[0] ?? { label });
  if (parent === null) return h("b", {}, "All labels");
  const names = top_labels.map((top, place) => [place > 0 && ", ", h("bdi", {}, called(top))]);
  return [...names.flat(), leaves > top_labels.length && " …"];
}
