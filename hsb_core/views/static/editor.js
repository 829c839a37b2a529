// The coupling editor, an anywidget. editor.py answers each change with a preview, and names the run in every answer,
// so that nothing of an earlier map passes for the present one's.

import { button, h, pictures, redraw, root, select } from "./dom.js";
import { mapGrid, signature, withLevels } from "./editor_map.js";
import { explorer } from "./explorer.js";
import { copyButton, tools } from "./tools.js";

const MOST_LEVELS = 4;
const NO_KERNEL = "This editor has lost its kernel, so its controls are off. Run the notebook's cells again.";

const heading = (text) => h("div", { class: "hsb-heading" }, text);

// Calls `lost` when the kernel that made this widget is gone. Gives a function that stops watching.
function watchKernel(model, el, lost) {
  const check = () => el.classList.contains("jupyter-widgets-disconnected") && lost();
  const onStatus = (_, status) => ["restarting", "autorestarting", "dead"].includes(status) && lost();
  const signal = model.widget_manager.kernel?.statusChanged; // JupyterLab tells widgets of no crash or shutdown
  signal?.connect(onStatus);
  model.on("comm_live_update", check);
  check();
  return () => signal?.disconnect(onStatus);
}

function previewOf({ examples, sheet, ideal, yaml }) {
  const images = pictures(sheet);
  const leaves = examples.map(([name, all]) =>
    h("div", {}, h("small", {}, name), h("div", { class: "hsb-examples" }, all.map((tiles) => images.example(tiles, name)))),
  );
  const matrices = h("div");
  if (ideal.runs) explorer(matrices, ideal);
  const meaning = "The ideal hierarchy: follow the tree while the cues agree with it, then guess";
  return [
    images.style,
    heading("Training examples"),
    h("div", { class: "hsb-leaves" }, leaves),
    h("details", { open: true }, h("summary", { class: "hsb-heading" }, meaning), matrices),
    h("div", { class: "hsb-copy" }, h("pre", { class: "hsb-yaml" }, yaml), copyButton("Copy as YAML", () => yaml)),
  ];
}

function folderField(model) {
  const input = h("input", { type: "text", "aria-label": "Folder", placeholder: "a path; it holds a folder for each class" });
  const problem = h("div", { class: "hsb-problem", role: "status" });
  function use() {
    problem.textContent = "";
    model.send({ action: "folder", path: input.value });
  }
  input.addEventListener("keydown", (event) => event.key === "Enter" && use());
  input.addEventListener("input", () => (problem.textContent = ""));
  model.on("msg:custom", (message) => (problem.textContent = message.problem));
  const field = h("label", { class: "hsb-field hsb-folder" }, h("span", {}, "Your own pictures"), input);
  return h("div", {}, h("div", { class: "hsb-controls" }, field, button("Use as labels", use)), problem);
}

function render({ model, el }) {
  const node = root(el, "hsb-editor");
  const [controls, maps, network, shown, result] = ["controls", "maps", "menus", "preview", "result"].map((name) =>
    h("div", { class: `hsb-${name}` }),
  );
  const problem = h("div", { class: "hsb-problem", role: "alert" });
  const train = button("Train", () => model.send({ action: "train" }), { class: "hsb-primary" });
  const stop = button("Stop", () => model.send({ action: "stop" }));
  const [progress, status] = [h("progress", { "aria-label": "Training progress" }), h("span", { class: "hsb-status" })];
  const actions = h("div", { class: "hsb-controls" }, network, train, stop, progress, status);
  const fields = h("fieldset", {}, controls, folderField(model), maps, problem, actions);
  const goBack = () => set({ draft: model.get("trained").draft, network: model.get("trained").network });
  const back = button("Go back to it", goBack);
  const earlier = h("div", { class: "hsb-problem hsb-earlier" }, "This result is of an earlier map or network. ", back);
  const drafts = [model.get("draft")]; // for Undo; the last is the present one

  function set(values) {
    Object.entries(values).forEach(([name, value]) => model.set(name, value));
    model.save_changes();
  }
  const change = (draft) => set({ draft });

  function undo() {
    drafts.pop();
    change(drafts.at(-1));
  }

  function drawMaps() {
    const [draft, { levels, presets }] = [model.get("draft"), model.get("options")];
    if (signature(draft) !== signature(drafts.at(-1))) drafts.push(draft);
    const [classesOf, named, depth] = [new Map(levels), new Map(presets), draft.levels.length];
    const preset = presets.find(([, other]) => signature(other) === signature(draft))?.[0];
    const spare = [...classesOf.keys()].find((name) => !draft.levels.includes(name));
    const useLevels = (names) => change(withLevels(draft, names));
    const action = (text, disabled, onclick) => button(text, onclick, { "aria-label": text, disabled });
    const levelMenu = (name, k) =>
      select(k === depth - 1 ? "Label level" : `Level ${k + 1}`, [...classesOf.keys()], name, (value) => useLevels(draft.levels.with(k, value)));
    redraw(
      controls,
      select("Map", [...(preset ? [] : ["your own"]), ...named.keys()], preset, (name) => change(named.get(name))),
      ...draft.levels.map(levelMenu),
      action("Add a level", !spare || depth >= MOST_LEVELS, () => useLevels([...draft.levels, spare])),
      action("Remove a level", depth <= 2, () => useLevels(draft.levels.slice(0, -1))),
      action("Undo", drafts.length < 2, undo),
    );
    redraw(maps, ...draft.links.map((_, k) => mapGrid(draft, classesOf, k, change)));
  }

  function drawNetwork() {
    redraw(network, select("Network", model.get("options").models, model.get("network"), (name) => set({ network: name })));
  }

  function drawPreview() {
    const preview = model.get("preview");
    shown.replaceChildren(...(preview.error ? [] : previewOf(preview)));
  }

  function drawResult() {
    const [data, target] = [model.get("trained"), h("div")];
    result.replaceChildren();
    if (!data.runs) return;
    const view = explorer(target, data);
    view.node.append(tools(view.node, "confusion", view.rows));
    result.append(heading("What the trained network does"), earlier, target);
  }

  // Marks what belongs to the present map, and what does not.
  function drawState() {
    const [preview, { run, running, done, text, failed }] = [model.get("preview"), model.get("status")];
    const answered = signature(preview.draft) === signature(model.get("draft")) && preview.network === model.get("network");
    const isPresent = (name) => answered && !preview.error && name === preview.run;
    const [alive, own] = [!fields.disabled, isPresent(run)];
    const idle = answered ? model.get("options").protocol : "Waiting for the kernel…";
    problem.textContent = !alive ? NO_KERNEL : answered ? (preview.error ?? "") : "";
    status.textContent = !alive ? "" : own ? text : running ? `An earlier map or network is training. ${text}` : idle;
    status.classList.toggle("hsb-problem", Boolean(failed && own));
    train.disabled = Boolean(running || !answered || preview.error);
    stop.disabled = progress.hidden = !(running && alive);
    progress.value = done ?? 0;
    shown.inert = !answered;
    earlier.hidden = isPresent(model.get("trained").run);
    back.disabled = !alive;
  }

  const parts = {
    options: drawMaps,
    draft: drawMaps,
    network: drawNetwork,
    preview: drawPreview,
    trained: drawResult,
    status() {},
  };
  for (const [name, drawPart] of Object.entries(parts)) {
    model.on(`change:${name}`, () => (drawPart(), drawState()));
    drawPart();
  }
  model.on("change:trained", () => result.scrollIntoView({ block: "nearest", behavior: "smooth" }));
  const hidePicture = h("style", {}, `.${model.get("options").picture} { display: none; }`);
  node.append(hidePicture, fields, shown, result);
  drawState();
  return watchKernel(model, el, () => ((fields.disabled = true), drawState()));
}

export default { render };
