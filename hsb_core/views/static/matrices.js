// Confusion matrices side by side. `layout` comes from matrices.py, and an entry is [panel, true, predicted].

import { grid, h } from "./dom.js";

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function rounded(share) {
  if (share > 0 && share < 0.005) return "<1";
  return share < 1 && share >= 0.995 ? ">99" : Math.round(100 * share);
}

// One entry in words. The counts of an ideal classifier are only weights.
export function describe(layout, counts, [p, t, q]) {
  const [count, total] = [counts[p][t][q], sum(counts[p][t])];
  const percent = `${((100 * count) / total).toFixed(1)}%`;
  const amount = layout.ideal ? percent : total ? `${count} of ${total} (${percent})` : "this row has no examples";
  return `True ${layout.labels[t]}, predicted ${layout.predicted[q]}: ${amount}`;
}

// A note above the cell under the mouse, within `outer`.
function tooltip(outer) {
  const node = h("div", { class: "hsb-tip hsb-on-screen", hidden: true });
  const escape = (event) => event.key === "Escape" && hide();
  function hide() {
    node.hidden = true;
    removeEventListener("keydown", escape, true);
  }
  function show(cell, text) {
    Object.assign(node, { textContent: text, hidden: false });
    addEventListener("keydown", escape, true);
    const [box, around] = [cell.getBoundingClientRect(), outer.getBoundingClientRect()];
    const left = box.left - around.left + (box.width - node.offsetWidth) / 2;
    node.style.left = `${Math.max(0, Math.min(left, around.width - node.offsetWidth))}px`;
    node.style.top = `${box.top - around.top - node.offsetHeight - 4}px`;
  }
  outer.append(node);
  return { show, hide };
}

function outline({ coupled, seen }, rows) {
  const style = `grid-area: 2 / ${coupled[0] + 2} / span ${rows} / span ${coupled.length}`;
  return h("span", { class: seen ? "hsb-coupled" : "hsb-coupled hsb-unseen", style, "aria-hidden": "true" });
}

// `choose` gets the entry that the reader clicks or reaches by keyboard, and its cell.
export function matrices(layout, choose) {
  const { labels, predicted, panels } = layout;
  const node = h("div", { class: "hsb-matrices" });
  const tip = tooltip(node);
  const cells = [];
  let shown;

  function cellOf(entry) {
    const cell = h("button", {
      type: "button",
      role: "gridcell",
      class: entry[1] === entry[2] ? "hsb-cell hsb-right" : "hsb-cell",
      "data-entry": entry.join("-"),
      onclick: () => (tip.hide(), choose(entry, cell)),
      onfocus: () => cell.matches(":focus-visible") && (tip.hide(), choose(entry, cell)),
      onpointerenter: (event) => event.pointerType === "mouse" && tip.show(cell, describe(layout, shown, entry)),
      onpointerleave: tip.hide,
    });
    cells.push([cell, entry]);
    return cell;
  }

  function panelOf(panel, p) {
    const rows = labels.map((_, t) => predicted.map((_, q) => cellOf([p, t, q])));
    const matrix = grid(`${panel.title}: true label by predicted label`, labels, predicted, rows);
    matrix.querySelector("[role=columnheader]").append(h("small", {}, "predicted →"), h("small", {}, "true ↓"));
    if (panel.coupled.length) matrix.append(outline(panel, labels.length));
    const place = h("small", { class: "hsb-place" }, `${p + 1} of ${panels.length}${p ? "" : ": swipe for the others →"}`);
    return h("div", { class: "hsb-panel" }, h("div", { class: "hsb-title" }, panel.title, place), matrix);
  }

  const attributes = { style: `--n:${predicted.length}`, "data-dense": predicted.length > 4, "data-strip": panels.length > 2 };
  const board = h("div", { class: "hsb-panels", ...attributes }, panels.map(panelOf));
  node.append(board);

  function show(counts, percent, selected) {
    shown = counts;
    for (const [cell, entry] of cells) {
      const [p, t, q] = entry;
      const [count, total] = [counts[p][t][q], sum(counts[p][t])];
      const share = total ? count / total : 0;
      cell.textContent = !total ? "–" : percent ? rounded(share) : count;
      cell.style.setProperty("--share", share);
      cell.dataset.tone = !count ? "zero" : share > 0.83 ? "strong" : "weak";
      cell.setAttribute("aria-label", `${panels[p].title}. ${describe(layout, counts, entry)}`);
      cell.setAttribute("aria-selected", String(entry) === String(selected));
    }
    board.style.setProperty("--digits", percent ? 3 : Math.max(3, String(Math.max(...counts.flat(2))).length));
  }

  // On a phone the matrices are a strip, which must be at the panel that a link names.
  const reveal = (p) => (board.scrollLeft = board.children[p].offsetLeft - board.children[0].offsetLeft);
  return { node, show, reveal, entries: cells.map(([, entry]) => entry) };
}
