// The confusion explorer. `data` comes from explorer.py.

import { addressOf } from "./address.js";
import { button, h, pictures, redraw, root, select } from "./dom.js";
import { describe, matrices, sum } from "./matrices.js";
import { tools } from "./tools.js";

const CHOICES = ["Model", "Profile", "Seed"];

const chip = ([name, value, hint]) => h("span", {}, h("span", {}, `${name} `, h("b", {}, value)), h("small", {}, hint));
const most = (items, size) => items.reduce((best, item) => (size(item) > size(best) ? item : best), items[0]);

// The run that is nearest to the wanted model, profile and seed, which matter in that order.
const nearest = (runs, wanted) => most(runs, (run) => sum(run.choices.map((c, k) => (c === wanted[k]) * 2 ** -k)));

function rowSize({ counts }) {
  const totals = counts.flat().map(sum);
  return [...new Set([Math.min(...totals), Math.max(...totals)])].map((n) => n.toLocaleString("en")).join(" to ");
}

// Draws into `el`, starting at the view `linked`, and calls `changed` when the reader has changed it.
export function explorer(el, data, { linked = {}, changed = () => {}, sheet } = {}) {
  const node = root(el, "hsb-explorer");
  const images = sheet ?? pictures(data.sheet);
  const wanted = CHOICES.map((label, k) => linked[label.toLowerCase()] ?? data.runs[0].choices[k]);
  const state = { run: nearest(data.runs, wanted), step: Number(linked.step ?? Infinity), percent: linked.show !== "counts" };
  const frame = () => state.run.frames.find(({ step }) => step === null || step >= state.step) ?? state.run.frames.at(-1);
  const board = matrices(data, data.ideal ? () => {} : pin);
  const [menus, metrics, detail] = ["menus", "metrics", "detail"].map((name) => h("div", { class: `hsb-${name}` }));
  const [caption, aboutSteps] = [h("p", { class: "hsb-caption" }), h("p", { class: "hsb-caption hsb-on-screen" })];
  const stepText = h("output");
  const slide = () => change({ step: state.run.frames[slider.valueAsNumber].step ?? Infinity });
  const slider = h("input", { type: "range", min: 0, autocomplete: "off", "aria-label": "Training step", oninput: slide });
  const steps = h("label", { class: "hsb-steps" }, h("span", {}, "Training"), slider, stepText);
  const examplesOf = (run, [p, t, q]) => run.examples?.[(p * data.labels.length + t) * data.predicted.length + q] ?? [];
  const countOf = ([p, t, q]) => frame().counts[p][t][q];
  const runsFor = (k) => data.runs.filter((run) => run.choices.slice(0, k).every((c, i) => c === state.run.choices[i]));

  function pin(entry, cell) {
    change({ selected: entry, pinned: true });
    const covered = cell.getBoundingClientRect().bottom > detail.getBoundingClientRect().top;
    if (covered) cell.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "smooth" });
  }

  // A choice that the new run lacks is still wanted, and comes back with a run that has it.
  function choose(k, value) {
    wanted[k] = value;
    change({ run: nearest(runsFor(k).filter((run) => run.choices[k] === value), wanted) });
    drawMenus();
  }

  function drawMenus() {
    const runs = CHOICES.flatMap((label, k) => {
      const values = [...new Set(runsFor(k).map((run) => run.choices[k]))];
      return values.length > 1 ? [select(label, values, state.run.choices[k], (value) => choose(k, value))] : [];
    });
    const units = select("Show", ["percent", "counts"], view().show, (value) => change({ percent: value === "percent" }));
    redraw(menus, ...runs, units);
  }

  // A run keeps its predictions only for the first examples of each row. Where none landed in a cell, another run's may have.
  function examples(entry) {
    if (!state.run.examples || !countOf(entry)) return [];
    if (frame().step !== null) return [h("small", {}, "Move the slider to the end to see the images.")];
    const run = nearest(data.runs.filter((other) => examplesOf(other, entry).length), state.run.choices);
    const found = run ? examplesOf(run, entry).map((tiles) => images.example(tiles, `A test image of ${data.labels[entry[1]]}`)) : [];
    if (run === state.run) return found;
    const none = "Only the first 100 images of a row are kept, and this run put none of those here.";
    return [...found, h("small", {}, run ? `${none} These landed here with ${run.name}.` : none)];
  }

  function drawDetail() {
    detail.hidden = !state.selected;
    if (!state.selected) return;
    const text = `${data.panels[state.selected[0]].title}. ${describe(data, frame().counts, state.selected)}`;
    const close = button("×", () => change({ pinned: false }), { class: "hsb-on-screen", "aria-label": "Unpin the images" });
    detail.classList.toggle("hsb-pinned", Boolean(state.pinned));
    detail.replaceChildren(close, h("div", {}, text), h("div", { class: "hsb-examples" }, examples(state.selected)));
  }

  function drawSteps(when) {
    const { frames } = state.run;
    const [early, all] = [frames[0], frames.at(-1)].map(rowSize);
    const part = frame().step === null ? `on all ${all} a row` : `on the first ${early} a row`;
    steps.hidden = frames.length < 2;
    Object.assign(slider, { max: frames.length - 1, value: frames.indexOf(frame()) }).setAttribute("aria-valuetext", when);
    stepText.replaceChildren(when, h("small", { hidden: early === all }, part));
    aboutSteps.hidden = early === all;
    aboutSteps.textContent =
      `Training steps are scored on the first ${early} test examples of each row, and “finished” on all ${all}. ` +
      "So one network can score differently on the two.";
  }

  function update() {
    const { step, counts } = frame();
    const when = step === null ? "finished" : `step ${step.toLocaleString("en")}`;
    const size = data.sized && `${rowSize(frame())} test examples a row.`;
    const units = counts.length > 0 && (state.percent ? "Percent of each row." : "Counts.");
    board.show(counts, state.percent, state.selected);
    metrics.replaceChildren(...frame().metrics.map(chip));
    caption.textContent = [state.run.caption, step !== null && `At ${when}.`, size, units, data.legend].filter(Boolean).join(" ");
    drawSteps(when);
    drawDetail();
  }

  function change(changes) {
    Object.assign(state, changes);
    update();
    changed();
  }

  function view() {
    const [model, profile, seed] = data.runs.length > 1 ? state.run.choices : [];
    return { model, profile, seed, step: frame().step, show: state.percent ? "percent" : "counts", cell: state.selected?.join("-") };
  }

  function rows() {
    const { step, counts, metrics: scores } = frame();
    const predicted = data.predicted.map((label) => `${state.percent ? "percent " : ""}predicted ${label}`);
    const body = counts.flatMap((matrix, p) =>
      matrix.map((row, t) => {
        const values = row.map((count) => (!state.percent ? count : sum(row) ? ((100 * count) / sum(row)).toFixed(2) : ""));
        return [state.run.caption, step, ...data.panels[p].cues, data.labels[t], sum(row), ...values];
      }),
    );
    const heads = ["run", "step", ...data.names, "true", "examples", ...predicted];
    if (!body.length) return scores.map(([name, value]) => [name, value]);
    return [[...heads, ...scores.map(([name]) => name)], ...body.map((row) => [...row, ...scores.map(([, value]) => value)])];
  }

  const mistakes = board.entries.filter((entry) => entry[1] !== entry[2] && examplesOf(state.run, entry).length);
  const linkedCell = board.entries.find((entry) => entry.join("-") === linked.cell);
  state.selected = linkedCell ?? most(mistakes, countOf); // the commonest mistake that has images
  node.addEventListener("keydown", (event) => event.key === "Escape" && state.pinned && change({ pinned: false }));
  const controls = h("div", { class: "hsb-controls hsb-on-screen", hidden: !data.panels.length }, menus, steps);
  const guide = h("p", { class: "hsb-guide hsb-on-screen", hidden: !data.guide }, data.guide);
  const headline = h("p", { class: "hsb-heading", hidden: !data.headline }, data.headline);
  node.append(...(data.ideal ? [] : [headline, guide, controls, metrics]), h("div", {}, board.node, detail), caption, aboutSteps);
  if (!sheet) node.append(images.style);
  drawMenus();
  update();
  if (linkedCell) board.reveal(linkedCell[0]);
  return { node, view, rows };
}

export function draw(el, data) {
  const address = addressOf(el, () => shown.view());
  const shown = explorer(el, data, { linked: address.linked, changed: address.remember });
  shown.node.append(tools(shown.node, "confusion", shown.rows, address.link));
}
