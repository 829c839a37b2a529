// A dot for every published map, along an axis of AHCA. `maps` come from playground.py, highest first.

import { h } from "hsb/dom.js";

const STEPS = { ArrowRight: -1, ArrowUp: -1, ArrowLeft: 1, ArrowDown: 1, Home: Infinity, End: -Infinity };
const LOWEST_TOP = 12; // dots in a pile that reaches the top

// `choose` gets the map whose dot is nearest to a click, or the next by arrow key.
export function ranks(maps, paper, choose) {
  const values = maps.map(({ dot }) => dot[0]);
  const [low, high] = [10 * Math.floor((Math.min(...values) - 1) / 10), 10 * Math.ceil((Math.max(...values) + 1) / 10)];
  const top = Math.max(LOWEST_TOP, ...maps.map(({ dot }) => dot[1]));
  const [x, y] = [(value) => (value - low) / (high - low), (place) => (place - 0.5) / top];
  const at = ({ dot }) => `--x:${x(dot[0])};--y:${y(dot[1])}`;
  const flag = (kind, text, map) => h("span", { class: `hsb-flag ${kind}`, style: map && at(map) }, h("b", {}, text));
  const own = flag("hsb-own", "this map");
  let shown;

  function onclick(event) {
    const box = plot.getBoundingClientRect();
    const distance = ({ dot }) =>
      Math.hypot(box.left + x(dot[0]) * box.width - event.clientX, box.bottom - y(dot[1]) * box.height - event.clientY);
    choose(maps.reduce((best, map) => (distance(map) < distance(best) ? map : best)));
  }

  function onkeydown(event) {
    if (!STEPS[event.key] || event.altKey) return;
    event.preventDefault();
    choose(maps[Math.max(0, Math.min(maps.length - 1, maps.indexOf(shown) + STEPS[event.key]))]);
  }

  const slider = { role: "slider", tabindex: 0, "aria-label": "Maps by AHCA", "aria-valuemin": low, "aria-valuemax": high };
  const dots = maps.map((map) => h("i", { style: at(map) }));
  const plot = h("div", { class: "hsb-dots", ...slider, onclick, onkeydown }, dots, paper && flag("hsb-paper", "the paper's", paper), own);
  const ticks = Array.from({ length: (high - low) / 10 + 1 }, (_, k) => h("small", {}, low + 10 * k));
  const name = h("small", {}, "AHCA, a dot for each map: further right, answers follow the hierarchy more");

  function show(map) {
    shown = map;
    own.hidden = !map;
    if (!map) return;
    own.style.cssText = at(map);
    plot.setAttribute("aria-valuenow", map.scores[0]);
  }
  return { node: h("div", { class: "hsb-ranks" }, plot, h("div", { class: "hsb-ticks" }, ticks), name), show };
}
