"use strict";
// Makes elements and text. Names come from users' files, so they only ever reach the page as text and attributes.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const withCommas = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${withCommas(number)} ${noun}${number === 1 ? "" : "s"}`;

function html(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Takes any number of children, which a call with spread arguments does not.
function fill(parent, children) {
  const fragment = new DocumentFragment();
  for (const child of children) fragment.append(child);
  parent.replaceChildren(fragment);
}
