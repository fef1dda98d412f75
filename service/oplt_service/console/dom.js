// Builds elements. A string child always becomes a text node, so users' text is never markup.

export function h(tag, attributes, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces an element's children. Arrays are flattened; null and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child != null && child !== false));
  return element;
}

/** As `fill`, but leaves equal content alone, with its selection, and unannounced to readers. */
export function update(element, ...children) {
  const fresh = fill(element.cloneNode(), ...children);
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

/** As `fill`, and moves the focus to the new control with the same `data-key`, or to `fallback`. */
export function refill(element, fallback, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, ...children);
  if (!focused) return;
  const controls = [...element.querySelectorAll("[data-key]")];
  (controls.find((control) => control.dataset.key === focused.dataset.key) ?? fallback).focus();
}

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}
