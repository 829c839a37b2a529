// Helpers shared by the widgets. Text always enters the page as text nodes, never as markup.

function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

function root(el, name) {
  const node = h("div", { class: `hsb ${name} mathjax_ignore`, "data-lm-suppress-shortcuts": "true" });
  el.replaceChildren(node);
  return node;
}

function select(label, values, value, change) {
  const options = values.map((v) => h("option", { value: v, selected: v === value }, v));
  const input = h("select", { "aria-label": label, onchange: (event) => change(event.target.value) }, options);
  return h("label", { class: "hsb-field" }, h("span", {}, label), input);
}

function useSheet(node, sheet) {
  if (!sheet) return;
  const bytes = Uint8Array.from(atob(sheet.url.split(",")[1]), (c) => c.charCodeAt(0));
  if (node.sheetUrl) URL.revokeObjectURL(node.sheetUrl);
  node.sheetUrl = URL.createObjectURL(new Blob([bytes], { type: "image/webp" }));
  node.style.setProperty("--sheet", `url("${node.sheetUrl}")`);
  node.style.setProperty("--sheet-columns", sheet.columns);
}

// One example: the images of its sources, side by side.
function example(tiles, sheet, label) {
  const parts = tiles.map((n) =>
    h("span", { class: "hsb-tile", style: `--x:${n % sheet.columns};--y:${Math.floor(n / sheet.columns)}` }),
  );
  return h("span", { class: "hsb-example", role: "img", "aria-label": label }, parts);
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
        if (!move) return;
        event.preventDefault();
        event.stopPropagation(); // the book turns pages on arrow keys
        cells[r + move[0]]?.[c + move[1]]?.focus();
      });
    }),
  );
}

// A labelled grid of cells, as ARIA rows that share one CSS grid.
function grid(label, rowNames, columnNames, cells) {
  const upright = columnNames.some((name) => name.length > (columnNames.length > 5 ? 2 : 6));
  const heads = columnNames.map((name) =>
    h("span", { role: "columnheader", class: upright ? "hsb-upright" : "", title: name }, name),
  );
  const rows = cells.map((row, r) =>
    h("div", { role: "row" }, h("span", { role: "rowheader", title: rowNames[r] }, rowNames[r]), row),
  );
  arrowKeys(cells);
  const attributes = { class: "hsb-grid", role: "grid", "aria-label": label, style: `--n:${columnNames.length}` };
  return h("div", attributes, h("div", { role: "row" }, h("span", { role: "columnheader" }), heads), rows);
}
