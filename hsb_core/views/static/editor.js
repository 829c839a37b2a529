// The coupling editor. With a kernel, editor.py answers each change; in a static page it shows a gallery.

function drawEditor({ model, el }) {
  const node = root(el, "hsb-editor");
  const { levels, presets, models, protocol } = model.get("options");
  const classesOf = new Map(levels);
  const gallery = model.get("gallery");
  let draft = gallery ? presets[0][1] : model.get("draft");
  let chosenModel = models[0];
  const presetIndex = () => presets.findIndex(([, preset]) => signature(preset) === signature(draft));
  const signature = (d) => JSON.stringify([d.levels, d.links.map((links) => links.map(String).sort())]);
  const get = (name) => (gallery ? gallery[presetIndex()][name] : model.get(name));

  const [controls, maps, problem, shown, actions, result] = ["controls", "maps", "problem", "preview", "controls", "result"].map(
    (name) => h("div", { class: `hsb-${name}` }),
  );
  problem.setAttribute("role", "alert");
  const heading = (text) => h("div", { class: "hsb-heading" }, text);

  function change(next) {
    draft = next;
    const focused = node.querySelector(":focus")?.getAttribute("aria-label");
    drawMaps();
    [...node.querySelectorAll("[aria-label]")].find((e) => e.getAttribute("aria-label") === focused)?.focus();
    if (gallery) return drawPreview(), drawResult();
    model.set("draft", draft);
    model.save_changes();
  }

  // Links whose coarse class is no longer reached from the top are dropped.
  function pruned(levelNames, links) {
    const kept = [];
    for (const pairs of links) {
      kept.push(pairs.filter(([above]) => !kept.length || kept.at(-1).some(([, child]) => child === above)));
    }
    return { levels: levelNames, links: kept };
  }

  function toggle(k, above, below) {
    const others = draft.links[k].filter(([a, b]) => a !== above || b !== below);
    const rank = ([a, b]) => [a, b].map((name, i) => classesOf.get(draft.levels[k + i]).indexOf(name));
    const pairs = others.length < draft.links[k].length ? others : [...others, [above, below]];
    pairs.sort((x, y) => rank(x)[0] - rank(y)[0] || rank(x)[1] - rank(y)[1]);
    change(pruned(draft.levels, draft.links.with(k, pairs)));
  }

  function setLevels(names) {
    const same = (k) => names[k] === draft.levels[k] && names[k + 1] === draft.levels[k + 1];
    change(pruned(names, names.slice(1).map((_, k) => (same(k) ? draft.links[k] : []))));
  }

  function drawMap(k) {
    const [coarse, fine] = draft.levels.slice(k, k + 2);
    const links = draft.links[k];
    const used = (name) => (k ? draft.links[k - 1].some(([, b]) => b === name) : links.some(([a]) => a === name));
    const rows = classesOf.get(coarse).filter((name) => used(name) || (!k && !gallery));
    const cells = rows.map((above) =>
      classesOf.get(fine).map((below) => {
        const on = links.some(([a, b]) => a === above && b === below);
        const twice = on && links.filter(([, b]) => b === below).length > 1;
        const attributes = {
          type: "button",
          role: "gridcell",
          class: twice ? "hsb-cell hsb-toggle hsb-twice" : "hsb-cell hsb-toggle",
          disabled: Boolean(gallery),
          "aria-selected": String(on),
          "aria-label": `${coarse} ${above} with ${fine} ${below}`,
          onclick: () => toggle(k, above, below),
        };
        return h("button", attributes, twice ? "!" : on ? "✓" : "");
      }),
    );
    const title = `Which ${fine} classes go with each ${coarse} class`;
    return h("div", { class: "hsb-panel" }, h("div", { class: "hsb-title" }, title), grid(title, rows, classesOf.get(fine), cells));
  }

  function drawMaps() {
    const names = presets.map(([name]) => name);
    const current = names[presetIndex()];
    const parts = [
      select("Map", current ? names : ["your own", ...names], current, (name) => change(presets[names.indexOf(name)][1])),
    ];
    if (!gallery) {
      const depth = draft.levels.length;
      draft.levels.forEach((name, k) => {
        const label = k === depth - 1 ? "Label level" : `Level ${k + 1}`;
        parts.push(select(label, [...classesOf.keys()], name, (value) => setLevels(draft.levels.with(k, value))));
      });
      const spare = [...classesOf.keys()].find((name) => !draft.levels.includes(name));
      const button = (text, off, names) =>
        h("button", { type: "button", "aria-label": text, disabled: off, onclick: () => setLevels(names) }, text);
      parts.push(button("Add a level", !spare || depth >= 4, [...draft.levels, spare]));
      parts.push(button("Remove a level", depth <= 2, draft.levels.slice(0, -1)));
    }
    controls.replaceChildren(...parts);
    maps.replaceChildren(...draft.links.map((_, k) => drawMap(k)));
  }

  async function copy(button, text) {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected: press Ctrl+C";
    }
  }

  function drawPreview() {
    const preview = get("preview");
    problem.textContent = preview.error ?? "";
    shown.replaceChildren();
    if (!gallery) drawActions();
    if (preview.error) return;
    useSheet(shown, preview.sheet);
    const rows = preview.examples.map(([name, all]) =>
      h("div", {}, h("small", {}, name), h("div", { class: "hsb-examples" }, all.map((t) => example(t, preview.sheet, name)))),
    );
    const [ideal, yaml] = [h("div"), h("pre", { class: "hsb-yaml" }, preview.yaml)];
    const button = h("button", { type: "button", onclick: () => copy(button, yaml) }, "Copy as YAML");
    if (preview.ideal.runs) explorer(ideal, preview.ideal);
    shown.append(heading("Training examples"), h("div", { class: "hsb-leaves" }, rows));
    const meaning = "The ideal hierarchy: follow the tree while the cues agree with it, then guess";
    shown.append(h("details", { open: !gallery }, h("summary", { class: "hsb-heading" }, meaning), ideal));
    shown.append(h("div", { class: "hsb-copy" }, yaml, button));
  }

  const train = h("button", { type: "button", class: "hsb-primary" }, "Train");
  const stop = h("button", { type: "button", onclick: () => model.send({ action: "stop" }) }, "Stop");
  const [progress, status] = [h("progress", { "aria-label": "Training progress" }), h("span", { class: "hsb-status" })];
  train.addEventListener("click", () => model.send({ action: "train", model: chosenModel }));

  function drawActions() {
    const { running, done, text, failed } = model.get("status");
    train.disabled = Boolean(running || get("preview").error);
    stop.disabled = progress.hidden = !running;
    progress.value = done ?? 0;
    status.textContent = text ?? protocol;
    status.classList.toggle("hsb-problem", Boolean(failed));
  }

  function drawResult() {
    const [data, target] = [get("trained"), h("div")];
    result.replaceChildren();
    if (!data.runs) return;
    explorer(target, data);
    result.append(heading(gallery ? "What a trained network does" : "The last network you trained"), target);
  }

  if (gallery) node.append(controls, maps, shown, result);
  else {
    actions.append(select("Network", models, chosenModel, (name) => (chosenModel = name)), train, stop, progress, status);
    node.append(controls, maps, problem, actions, shown, result);
    model.on("change:preview", drawPreview);
    model.on("change:status", drawActions);
    model.on("change:trained", () => (drawResult(), result.scrollIntoView({ block: "nearest", behavior: "smooth" })));
    model.on("change:draft", () => model.get("draft") !== draft && ((draft = model.get("draft")), drawMaps()));
  }
  drawMaps();
  drawPreview();
  drawResult();
}
