// The playground's map: for digits 1 and 2, up to two class numbers each, in the order in which they were picked.

import { grid, h } from "hsb/dom.js";

export const mapOf = (classes) => [classes.slice(0, 2), classes.slice(2)];
export const sorted = (map) => map.map((classes) => classes.toSorted((a, b) => a - b));
export const isWhole = (map) => map.every((classes) => classes.length === 2);

// A third class pushes out the digit's oldest. If it came from the other digit, the two change places.
export function toggled(map, digit, number) {
  const [own, other] = [map[digit], map[1 - digit]];
  const dropped = own.length === 2 ? own[0] : null;
  const next = own.includes(number)
    ? [own.filter((n) => n !== number), other]
    : [[...own.filter((n) => n !== dropped), number], other.map((n) => (n === number ? dropped : n)).filter((n) => n !== null)];
  return digit ? next.reverse() : next;
}

// A map in words, as in "cat.dog-ship.truck", and back. Anything else gives null.
export const toText = (map, names) => sorted(map).map((classes) => classes.map((n) => names[n]).join(".")).join("-");

export function fromText(text, names) {
  const map = text?.split("-").map((part) => part.split(".").filter(Boolean).map((name) => names.indexOf(name)));
  const valid = map?.length === 2 && map.every((classes) => classes.length <= 2 && !classes.includes(-1));
  return valid && new Set(map.flat()).size === map.flat().length ? map : null;
}

// A row of photographs for each digit. A click calls `toggle` with the digit's row and the class.
export function picker({ names, digits, photographs }, images, toggle) {
  const cells = digits.map((_, digit) =>
    names.map((name, number) => {
      const attributes = { type: "button", role: "gridcell", class: "hsb-cell", "aria-label": `digit ${digit + 1} with ${name}` };
      return h("button", { ...attributes, onclick: () => toggle(digit, number) }, images.tile(photographs[number][0]));
    }),
  );
  const node = grid("The classes that go with each digit", ["1", "2"], names, cells);
  node.querySelectorAll("[role=rowheader]").forEach((head, k) => head.replaceChildren(images.example([digits[k][0]], `digit ${k + 1}`)));
  const show = (map) => cells.forEach((row, k) => row.forEach((cell, n) => cell.setAttribute("aria-selected", map[k].includes(n))));
  return { node: h("div", { class: "hsb-picker" }, node), show };
}
