// The confusion explorer. `data` comes from explorer.py.

const CHOICES = ["Model", "Profile", "Seed"];
const GUIDE =
  "Each matrix holds the coarse cue fixed. Rows are true labels and columns are predictions. " +
  "Click a cell to see test images that landed there, or drag the slider back to watch training.";

function explorer(el, data) {
  const node = root(el, "hsb-explorer");
  const n = data.labels.length;
  const state = { run: data.runs[0], frame: data.runs[0].frames.length - 1, percent: true, selected: null };
  const frame = () => state.run.frames[state.frame];
  const controls = h("div", { class: "hsb-controls" });
  const metrics = h("div", { class: "hsb-metrics" });
  const detail = h("div", { class: "hsb-detail", "aria-live": "polite" });
  const tip = h("div", { class: "hsb-tip", hidden: true });
  const caption = h("p", { class: "hsb-caption" });
  const stepText = h("output", {});
  const slider = h("input", { type: "range", min: 0, "aria-label": "Training step" });
  const steps = h("label", { class: "hsb-steps" }, h("span", {}, "Training"), slider, stepText);
  slider.addEventListener("input", () => update({ frame: slider.valueAsNumber }));
  useSheet(node, data.sheet);

  function numbers([p, t, q]) {
    const row = frame().counts[p][t];
    const total = row.reduce((a, b) => a + b);
    return { count: row[q], total, share: row[q] / total };
  }

  const examplesOf = ([p, t, q]) => state.run.examples?.[(p * n + t) * n + q] ?? [];

  function describe(entry) {
    const [p, t, q] = entry;
    const { count, total, share } = numbers(entry);
    const percent = `${(100 * share).toFixed(1)}%`;
    const amount = data.ideal ? percent : `${count} of ${total} (${percent})`;
    return `${data.panels[p].title}. True ${data.labels[t]}, predicted ${data.labels[q]}: ${amount}`;
  }

  function showTip(cell, entry) {
    tip.textContent = describe(entry);
    tip.hidden = false;
    const [box, outer] = [cell.getBoundingClientRect(), node.getBoundingClientRect()];
    const left = box.left - outer.left + (box.width - tip.offsetWidth) / 2;
    tip.style.left = `${Math.max(0, Math.min(left, outer.width - tip.offsetWidth))}px`;
    tip.style.top = `${box.top - outer.top - tip.offsetHeight - 6}px`;
  }

  const cells = [];
  const panels = data.panels.map((panel, p) => {
    const rows = data.labels.map((_, t) =>
      data.labels.map((_, q) => {
        const entry = [p, t, q];
        const cell = h("button", {
          type: "button",
          role: "gridcell",
          class: t === q ? "hsb-cell hsb-right" : "hsb-cell",
          "data-entry": entry.join("-"),
          onclick: () => update({ selected: data.ideal ? null : entry }),
          onpointerenter: (event) => event.pointerType === "mouse" && showTip(cell, entry),
          onfocus: () => cell.matches(":focus-visible") && showTip(cell, entry),
          onpointerleave: () => (tip.hidden = true),
          onblur: () => (tip.hidden = true),
        });
        cells.push([cell, entry]);
        return cell;
      }),
    );
    const matrix = grid(`${panel.title}: true label by predicted label`, data.labels, data.labels, rows);
    matrix.querySelector("[role=columnheader]").append(h("small", {}, "predicted →"), h("small", {}, "true ↓"));
    if (panel.coupled.length) {
      const area = `2 / ${panel.coupled[0] + 2} / span ${n} / span ${panel.coupled.length}`;
      const kind = panel.seen ? "hsb-coupled" : "hsb-coupled hsb-unseen";
      matrix.append(h("span", { class: kind, style: `grid-area:${area}`, "aria-hidden": "true" }));
    }
    return h("div", { class: "hsb-panel" }, h("div", { class: "hsb-title" }, panel.title), matrix);
  });

  // Changing one choice keeps the others where such a run exists.
  function choose(k, value) {
    const fits = (run) => run.choices.reduce((sum, c, i) => sum + (c === state.run.choices[i]) * (3 - i), 0);
    const candidates = runsFor(k).filter((run) => run.choices[k] === value);
    const run = candidates.reduce((best, next) => (fits(next) > fits(best) ? next : best));
    const ended = state.frame === state.run.frames.length - 1;
    update({ run, frame: ended ? run.frames.length - 1 : Math.min(state.frame, run.frames.length - 1) });
    drawControls();
    controls.querySelector(`[aria-label=${CHOICES[k]}]`)?.focus();
  }

  const runsFor = (k) => data.runs.filter((run) => run.choices.slice(0, k).every((c, i) => c === state.run.choices[i]));

  function drawControls() {
    const menus = CHOICES.map((label, k) => {
      const values = [...new Set(runsFor(k).map((run) => run.choices[k]))];
      return values.length > 1 && select(label, values, state.run.choices[k], (value) => choose(k, value));
    });
    const units = select("Show", ["percent", "counts"], state.percent ? "percent" : "counts", (value) =>
      update({ percent: value === "percent" }),
    );
    controls.replaceChildren(...menus.filter(Boolean), units, steps);
  }

  function drawDetail() {
    if (!state.selected) return detail.remove();
    const [p, t] = state.selected;
    const found = examplesOf(state.selected);
    let body = found.map((tiles) => example(tiles, data.sheet, `A test image of ${data.labels[t]}`));
    if (!state.run.examples) body = [];
    else if (frame().step != null) body = h("small", {}, "Move the slider to the end to see the images.");
    else if (!found.length && numbers(state.selected).count) body = h("small", {}, "Images are kept for the first 100 examples of a row, and none of those landed here.");
    detail.replaceChildren(h("div", {}, describe(state.selected)), h("div", { class: "hsb-examples" }, body));
    panels[p].after(detail);
  }

  function update(changes) {
    Object.assign(state, changes);
    for (const [cell, entry] of cells) {
      const { count, share } = numbers(entry);
      const percent = share > 0 && share < 0.005 ? "<1" : share < 1 && share >= 0.995 ? ">99" : Math.round(100 * share);
      cell.textContent = state.percent ? percent : count;
      cell.style.setProperty("--share", share);
      cell.dataset.tone = !count ? "zero" : share > 0.66 ? "strong" : "weak";
      cell.setAttribute("aria-label", describe(entry));
      cell.setAttribute("aria-selected", String(entry) === String(state.selected));
    }
    const { step } = frame();
    const chip = ([name, value, hint]) => h("span", {}, h("span", {}, `${name} `, h("b", {}, value)), h("small", {}, hint));
    metrics.replaceChildren(...frame().metrics.map(chip));
    steps.hidden = state.run.frames.length < 2;
    slider.max = state.run.frames.length - 1;
    slider.value = state.frame;
    stepText.textContent = step == null ? "finished" : `step ${step.toLocaleString("en")}`;
    slider.setAttribute("aria-valuetext", stepText.textContent);
    const totals = frame().counts.flat().map((row) => row.reduce((a, b) => a + b));
    const amount = [...new Set([Math.min(...totals), Math.max(...totals)])].join(" to ");
    const size = `${amount} test examples a row${step == null ? "" : " (the monitor set, which is scored during training)"}.`;
    const outline = data.panels[0].coupled.length ? "Orange outlines the labels coupled with that cue in training" : "";
    const dashed = data.panels.some((panel) => !panel.seen) ? "; dashes mark cues that never met there." : outline && ".";
    caption.textContent = `${data.ideal ? "" : `${state.run.caption} ${size} Right answers are underlined.`} ${outline}${dashed}`.trim();
    drawDetail();
  }

  // Open on the commonest mistake that has images.
  const wrong = cells.map(([, entry]) => entry).filter((entry) => entry[1] !== entry[2] && examplesOf(entry).length);
  if (wrong.length) {
    state.selected = wrong.reduce((most, entry) => (numbers(entry).count > numbers(most).count ? entry : most));
  }
  const board = h("div", { class: "hsb-panels", style: `--n:${n}`, "data-many": n > 4 }, panels);
  const guide = h("p", { class: "hsb-caption" }, GUIDE);
  node.append(...(data.ideal ? [] : [guide, controls, metrics]), board, caption, tip);
  drawControls();
  update({});
}

function drawExplorer({ model, el }) {
  explorer(el, model.get("data"));
  model.on("change:data", () => explorer(el, model.get("data")));
}
