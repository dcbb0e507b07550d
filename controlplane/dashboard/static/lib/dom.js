// Builds elements, and updates them in place. Strings only ever become text nodes or attribute values.

const svgTags = new Set(["svg", "g", "path", "rect", "line", "circle", "text"]);

/**
 * h("a.quiet", {href}, "text") makes an element; the attributes are optional. Children may be
 * nested in arrays. Children and attributes that are null, undefined or false are left out.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes).filter(([, value]) => present(value))) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

const present = (value) => value !== null && value !== undefined && value !== false;

const nodes = (children) =>
  children.flat(Infinity).filter(present).map((child) => (child instanceof Node ? child : new Text(child)));

/**
 * Makes parent's children look like the given ones, keeping every node that it can, and with them
 * focus, selection and scroll. Nodes are matched by data-key, or else by order. A node that is
 * already a child stays untouched, which is how a part with state of its own sits among others.
 */
export function update(parent, ...children) {
  const wanted = nodes(children);
  const given = new Set(wanted);
  const spare = Map.groupBy([...parent.childNodes].filter((node) => !given.has(node)), identity);
  const kept = wanted.map((node) => (node.parentNode === parent ? node : reuse(spare.get(identity(node))?.shift(), node)));

  for (const node of [...spare.values()].flat()) {
    // A row that someone is using outstays its place in a list.
    if (node.nodeName === "TR" && inUse(node)) node.classList.add("gone");
    else node.remove();
  }
  // Moving a node drops its focus and selection, so the others move around it.
  let next = null;
  for (const node of kept.toReversed()) {
    const placed = node.parentNode === parent && (node.nextSibling === next || inUse(node));
    if (!placed) parent.insertBefore(node, next);
    next = node;
  }
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function reuse(old, node) {
  if (!old) return node;
  if (old instanceof Text) {
    if (old.data !== node.data && !selected(old)) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name); // open is the reader's choice
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = node.onclick;
  update(old, [...node.childNodes]);
  return old;
}

// Asking for the selection halfway through an update would force a layout, and disturb the scroll.
let selection = null;
document.addEventListener("selectionchange", () => {
  selection = getSelection().type === "Range" ? getSelection().getRangeAt(0) : null;
});

/** Reports whether any of a node's text is selected. */
export const selected = (node) => selection !== null && !selection.collapsed && selection.intersectsNode(node);

const inUse = (node) => node.contains(document.activeElement) || selected(node);
