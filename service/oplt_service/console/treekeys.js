// Pointer and keyboard for a tree, as the WAI-ARIA pattern has them. The whole tree is one tab stop.

const ITEM = '[role="treeitem"]';

/** An item gets the event "activate" when it should open, close or do its work. */
export function steer(tree) {
  const activate = (item) => item.dispatchEvent(new Event("activate"));

  tree.addEventListener("click", ({ target }) => {
    const row = target.closest(".node");
    if (row) activate(row.parentElement);
  });
  tree.addEventListener("focusin", ({ target }) => {
    for (const item of tree.querySelectorAll('[tabindex="0"]')) item.tabIndex = -1;
    target.tabIndex = 0;
  });
  tree.addEventListener("keydown", (event) => {
    const item = event.target;
    const items = [...tree.querySelectorAll(ITEM)].filter((each) => !each.closest("[hidden]"));
    const place = items.indexOf(item);
    const open = item.ariaExpanded === "true";
    const move = {
      ArrowDown: () => items[place + 1]?.focus(),
      ArrowUp: () => items[place - 1]?.focus(),
      ArrowRight: () => (open ? item.querySelector(ITEM)?.focus() : activate(item)),
      ArrowLeft: () => (open ? activate(item) : item.parentElement.closest(ITEM)?.focus()),
      Home: () => items[0].focus(),
      End: () => items.at(-1).focus(),
      Enter: () => activate(item),
      " ": () => activate(item),
    }[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    move();
  });
  return tree;
}
