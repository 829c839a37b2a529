// The editor's draft and its grids. A draft has `levels`, and for each neighbouring pair the `links` between classes.

import { grid, h } from "./dom.js";

export const signature = (draft) => JSON.stringify([draft.levels, draft.links.map((links) => links.map(String).sort())]);

// Links whose coarse class is no longer reached from the top are dropped.
function pruned(levels, links) {
  const kept = [];
  for (const pairs of links) {
    kept.push(pairs.filter(([above]) => !kept.length || kept.at(-1).some(([, child]) => child === above)));
  }
  return { levels, links: kept };
}

export function withLevels(draft, names) {
  const same = (k) => names[k] === draft.levels[k] && names[k + 1] === draft.levels[k + 1];
  return pruned(names, names.slice(1).map((_, k) => (same(k) ? draft.links[k] : [])));
}

function toggled(draft, classesOf, k, above, below) {
  const others = draft.links[k].filter(([a, b]) => a !== above || b !== below);
  const rank = (pair) => pair.map((name, i) => classesOf.get(draft.levels[k + i]).indexOf(name));
  const pairs = others.length < draft.links[k].length ? others : [...others, [above, below]];
  pairs.sort((x, y) => rank(x)[0] - rank(y)[0] || rank(x)[1] - rank(y)[1]);
  return pruned(draft.levels, draft.links.with(k, pairs));
}

// The grid between levels k and k + 1. A click calls `change` with the next draft.
export function mapGrid(draft, classesOf, k, change) {
  const [coarse, fine] = draft.levels.slice(k, k + 2);
  const links = draft.links[k];
  const rows = classesOf.get(coarse).filter((name) => !k || draft.links[k - 1].some(([, b]) => b === name));
  const cells = rows.map((above) =>
    classesOf.get(fine).map((below) => {
      const on = links.some(([a, b]) => a === above && b === below);
      const twice = on && links.filter(([, b]) => b === below).length > 1;
      const attributes = {
        type: "button",
        role: "gridcell",
        class: twice ? "hsb-cell hsb-toggle hsb-twice" : "hsb-cell hsb-toggle",
        "aria-selected": String(on),
        "aria-label": `${coarse} ${above} with ${fine} ${below}`,
        onclick: () => change(toggled(draft, classesOf, k, above, below)),
      };
      return h("button", attributes, twice ? "!" : on ? "✓" : "");
    }),
  );
  const title = `Which ${fine} classes go with each ${coarse} class`;
  return h("div", { class: "hsb-panel" }, h("div", { class: "hsb-title" }, title), grid(title, rows, classesOf.get(fine), cells));
}
