// The only way that the console makes elements. A string always becomes a text node.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

// Controls, direction overrides and invisible characters, but not the joiners that scripts need.
const HIDDEN = /(?![\n\t]|\u200c|\u200d)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/**
 * Spells out the characters that could make one name look like another.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(HIDDEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/**
 * @param {Element} parent
 * @param {Content[]} content Null, undefined and false add nothing.
 */
export function append(parent, ...content) {
  for (const child of content.flat(2)) {
    if (child instanceof Node) {
      parent.append(child);
    } else if (child !== null && child !== undefined && child !== false) {
      parent.append(visible(String(child)));
    }
  }
}

/**
 * @param {Element} parent
 * @param {Content[]} content
 */
export function fill(parent, ...content) {
  parent.replaceChildren();
  append(parent, ...content);
}

/**
 * Makes an element. An attribute that is null, undefined or false is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] A string is the class.
 * @param {Content[]} content
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes = {}, ...content) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (value !== null && value !== undefined && value !== false) {
      const text = value === true ? "" : String(value);
      element.setAttribute(name, name === "title" ? visible(text) : text);
    }
  }
  append(element, ...content);
  return element;
}

/**
 * @param {Attributes | string} attributes
 * @param {() => unknown} act
 * @param {Content[]} content
 */
export function button(attributes, act, ...content) {
  const element = el("button", attributes, ...content);
  element.type = "button";
  element.addEventListener("click", act);
  return element;
}

/**
 * A form that the page handles itself. `act` gets its trimmed fields.
 * @param {Attributes | string} attributes
 * @param {(fields: Record<string, string>) => unknown} act
 * @param {Content[]} content
 */
export function form(attributes, act, ...content) {
  const element = el("form", attributes, ...content);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const entries = [...new FormData(element)];
    act(Object.fromEntries(entries.map(([name, value]) => [name, String(value).trim()])));
  });
  return element;
}
