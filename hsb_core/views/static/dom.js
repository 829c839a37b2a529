// Elements that the widgets share. Text always enters the page as text nodes, never as markup.

export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

// JupyterLab runs commands on plain keys, and the book turns pages on arrows. Within a widget they are its own.
function keepKeys(event) {
  const shortcut = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
  if (!shortcut) event.stopPropagation();
}

export function root(el, name) {
  const node = h("div", { class: `hsb ${name} mathjax_ignore`, onkeydown: keepKeys });
  el.replaceChildren(node);
  return node;
}

export const button = (text, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, text);

export function select(label, values, value, change) {
  const options = values.map((v) => h("option", { value: v, selected: v === value }, v));
  const attributes = { "aria-label": label, autocomplete: "off", onchange: (event) => change(event.target.value) };
  return h("label", { class: "hsb-field" }, h("span", {}, label), h("select", attributes, options));
}

// Replaces the children of `node`, and moves the focus to the new control with the same label.
export function redraw(node, ...children) {
  const focused = node.querySelector(":focus")?.getAttribute("aria-label");
  node.replaceChildren(...children);
  if (focused) node.querySelector(`[aria-label="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

// The tiles of a sheet from thumbnails.py. `style` must be in the page, and `example` lays tiles side by side.
export function pictures(sheet) {
  const name = `hsb-sheet-${Math.random().toString(36).slice(2)}`;
  const rule = sheet && `.${name} { --sheet-columns: ${sheet.columns}; background-image: url("${sheet.url}"); }`;
  const tile = (n) =>
    h("span", { class: `hsb-tile ${name}`, style: `--x:${n % sheet.columns};--y:${Math.floor(n / sheet.columns)}` });
  const example = (tiles, label) => h("span", { class: "hsb-example", role: "img", "aria-label": label }, tiles.map(tile));
  return { style: h("style", {}, rule), tile, example };
}

// Makes a grid one tab stop, with arrow keys inside it. `cells` is [row][column].
function arrowKeys(cells) {
  const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  let current = cells[0]?.[0];
  cells.forEach((row, r) =>
    row.forEach((cell, c) => {
      cell.tabIndex = cell === current ? 0 : -1;
      cell.addEventListener("focus", () => {
        current.tabIndex = -1;
        (current = cell).tabIndex = 0;
      });
      cell.addEventListener("keydown", (event) => {
        const move = moves[event.key];
        if (!move || event.altKey) return;
        event.preventDefault();
        cells[r + move[0]]?.[c + move[1]]?.focus();
      });
    }),
  );
}

// A labelled grid of cells, as ARIA rows that share one CSS grid.
export function grid(label, rowNames, columnNames, cells) {
  const upright = columnNames.length > 4 && columnNames.some((name) => name.length > 2);
  const heads = columnNames.map((name) => h("span", { role: "columnheader", class: upright && "hsb-upright", title: name }, name));
  const rows = cells.map((row, r) =>
    h("div", { role: "row" }, h("span", { role: "rowheader", title: rowNames[r] }, rowNames[r]), row),
  );
  arrowKeys(cells);
  const attributes = { class: "hsb-grid", role: "grid", "aria-label": label, style: `--n:${columnNames.length}` };
  return h("div", attributes, h("div", { role: "row" }, h("span", { role: "columnheader" }), heads), rows);
}
