// Describes elements, and makes the document match a description. Text only ever becomes a text node, never markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = ["value", "checked"];

const childrenOf = new WeakMap(); // An element → its children's nodes and descriptions, by key.

/**
 * Describes an element. Children may be text, descriptions, ready nodes, arrays of those, or nothing.
 *
 * A `key` keeps an element through changes of its list. `disabled` leaves it focusable, so that the keyboard keeps
 * its place. `mounted` gets the element once it is in the document. A control with `value` or `checked` must report
 * by its first event, which is `input` or `click`, since the next drawing sets it to what is described.
 */
export const h = (tag, props, ...children) => ({ tag, props: props ?? {}, children });

export function patch(parent, children) {
  const mounted = [];
  patchChildren(parent, children, mounted);
  for (const call of mounted) call();
}

function patchChildren(parent, children, mounted) {
  const before = childrenOf.get(parent) ?? new Map();
  const after = new Map();
  for (const [key, wanted] of keyed(children, "")) {
    const old = before.get(key);
    const fits = old && isSameKind(old.wanted, wanted);
    const node = fits ? old.node : create(wanted, parent);
    if (typeof wanted === "string") {
      if (node.data !== wanted) node.data = wanted;
    } else if (!(wanted instanceof Node)) {
      patchChildren(node, wanted.children, mounted);
      setProps(node, fits ? old.wanted.props : {}, wanted.props);
      if (!fits && wanted.props.mounted) mounted.push(() => wanted.props.mounted(node));
    }
    after.set(key, { node, wanted });
  }
  const nodes = new Set([...after.values()].map(({ node }) => node));
  for (const node of [...parent.childNodes]) if (!nodes.has(node)) node.remove();
  // A node that is in its place is left alone, since moving it would end its focus and any touch on it.
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  childrenOf.set(parent, after);
}

/** A child with no key is known by its place, in which the absent ones count too. */
function keyed(children, path) {
  return children.flatMap((child, place) => {
    if (Array.isArray(child)) return keyed(child, `${path}${place}/`);
    if (child == null || child === false || child === "") return [];
    const key = child.props?.key === undefined ? `${path}${place}` : `${path}:${child.props.key}`;
    return [[key, typeof child === "object" ? child : String(child)]];
  });
}

function isSameKind(one, other) {
  if (one instanceof Node || other instanceof Node) return one === other;
  return typeof one === typeof other && one.tag === other.tag;
}

function create(wanted, parent) {
  if (wanted instanceof Node) return wanted;
  if (typeof wanted === "string") return document.createTextNode(wanted);
  const isDrawing = wanted.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, wanted.tag) : document.createElement(wanted.tag);
}

function setProps(node, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (PROPERTIES.includes(name)) {
      if (value !== undefined && String(node[name]) !== String(value)) node[name] = value;
    } else if (name.startsWith("on")) {
      node[name] = value || null;
    } else if (name === "style") {
      for (const [property, text] of Object.entries(value ?? {})) node.style.setProperty(property, text);
    } else if (name === "disabled") {
      if (value !== before[name]) setAttribute(node, "aria-disabled", value ? "true" : null);
    } else if (value !== before[name] && name !== "key" && name !== "mounted") {
      setAttribute(node, name, value);
    }
  }
}

function setAttribute(node, name, value) {
  if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
  else node.setAttribute(name, value);
}
