// The front page's live networks. `data` comes from live/widget.py.

import { addressOf } from "hsb/address.js";
import { button, h, root } from "hsb/dom.js";
import { tools } from "hsb/tools.js";
import { digitFrom, drawStrokes, photographFrom, SIDE } from "./own_inputs.js";
import { decodeBytes, loadNetwork } from "./run_layers.js";

const PAD = 160; // the drawing pad's side, in pixels

function paint(canvas, pixels) {
  const [image, channels] = [new ImageData(SIDE, SIDE), pixels.length / SIDE ** 2];
  image.data.forEach((_, i) => (image.data[i] = i % 4 === 3 ? 255 : pixels[(i >> 2) * channels + ((i % 4) % channels)]));
  Object.assign(canvas, { width: SIDE, height: SIDE }).getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Calls `drawn` with all strokes as they grow. Gives a function that forgets them.
function listenToPen(pad, drawn) {
  let strokes = [];
  let stroke = null;
  function add(event) {
    if (!stroke) return;
    const box = pad.getBoundingClientRect();
    stroke.push([(PAD * (event.clientX - box.left)) / box.width, (PAD * (event.clientY - box.top)) / box.height]);
    drawStrokes(Object.assign(pad, { width: PAD, height: PAD }).getContext("2d"), strokes, PAD / 12);
    drawn(strokes);
  }
  pad.addEventListener("pointerdown", (event) => {
    pad.setPointerCapture(event.pointerId);
    strokes.push((stroke = []));
    add(event);
  });
  pad.addEventListener("pointermove", add);
  pad.addEventListener("lostpointercapture", () => (stroke = null));
  return () => (strokes = []);
}

// One input: its large picture, and a button for each stored image. `pick` takes a button's number, or own pixels.
function chooser(kind, choices, changed) {
  const canvas = h("canvas", { class: "hsb-live-input", role: "img" });
  const buttons = choices.map(({ name, pixels }, k) => {
    const label = `${kind}: ${name}, example ${k + 1}`;
    return h("button", { type: "button", "aria-label": label, title: name, onclick: () => input.pick(k) }, paint(h("canvas"), decodeBytes(pixels)));
  });
  const input = {
    canvas,
    buttons: h("div", { class: "hsb-live-choices" }, buttons),
    pick(choice, repaint = true) {
      input.number = Number.isInteger(choice) ? choice : null;
      input.pixels = input.number === null ? choice : decodeBytes(choices[choice].pixels);
      input.name = choices[input.number]?.name ?? "your own";
      buttons.forEach((other, k) => other.setAttribute("aria-pressed", k === input.number));
      canvas.setAttribute("aria-label", `${kind}: ${input.name}`);
      if (repaint) paint(canvas, input.pixels);
      changed(repaint);
    },
  };
  return input;
}

function answerPanel(title, labels) {
  const verdict = h("b", { class: "hsb-live-verdict" }, "…");
  const rows = labels.map((label) => h("div", { class: "hsb-live-row" }, h("span", {}, label), h("i"), h("output")));
  const node = h("div", { class: "hsb-live-answer" }, h("div", { "aria-live": "polite" }, h("small", {}, `${title} says`), verdict), rows);
  const panel = { node, show, title, probabilities: [] };
  function show(probabilities) {
    panel.probabilities = probabilities;
    const best = probabilities.indexOf(Math.max(...probabilities));
    verdict.textContent = labels[best];
    rows.forEach((row, k) => {
      row.style.setProperty("--share", probabilities[k]);
      row.classList.toggle("hsb-live-best", k === best);
      row.lastChild.textContent = `${(100 * probabilities[k]).toFixed(0)}%`;
    });
  }
  return panel;
}

export function draw(el, data) {
  const node = root(el, "hsb-live");
  const panels = data.titles.map((title) => answerPanel(title, data.labels));
  const problem = h("div", { class: "hsb-problem", role: "alert" });
  const address = addressOf(el, () => ({ digit: digit.number, photograph: photograph.number })); // never a reader's own
  let [networks, due, answered, started] = [null, false, null, false];

  function answer() {
    due = false;
    const [withDigits, without] = networks;
    panels[0].show(withDigits(SIDE, digit.pixels, photograph.pixels));
    if (answered !== photograph.pixels) panels[1].show(without(SIDE, (answered = photograph.pixels)));
  }

  function changed() {
    problem.textContent = "";
    if (started) address.remember();
    if (!networks) return;
    if (!due) setTimeout(answer); // one answer for however many moves of the pen have come in
    due = true;
  }

  const digit = chooser("Digit", data.digits, (replaced) => (replaced && forgetStrokes(), changed()));
  const photograph = chooser("Photograph", data.photographs, changed);
  const forgetStrokes = listenToPen(digit.canvas, (strokes) => digit.pick(digitFrom(strokes), false));
  const clear = button("Clear", () => digit.pick(new Uint8Array(SIDE ** 2)), { class: "hsb-on-screen" });

  async function useFile(file) {
    try {
      if (file) photograph.pick(await photographFrom(file));
    } catch {
      problem.textContent = `This browser cannot read ${file.name} as a picture: try a JPEG or a PNG.`;
    }
  }
  const picker = h("input", { type: "file", accept: "image/*", hidden: true, onchange: () => useFile(picker.files[0]) });
  const browse = button("Use your own", () => picker.click(), { class: "hsb-on-screen" });
  node.addEventListener("dragover", (event) => event.preventDefault());
  node.addEventListener("drop", (event) => (event.preventDefault(), useFile(event.dataTransfer.files[0])));

  const rows = () => [
    ["digit", "photograph", "network", ...data.labels.map((label) => `percent ${label}`)],
    ...panels.map(({ title, probabilities }) => [digit.name, photograph.name, title, ...probabilities.map((p) => (100 * p).toFixed(2))]),
  ];
  const side = (title, input, ...extras) =>
    h("div", { class: "hsb-live-side" }, h("div", { class: "hsb-title" }, title), input.canvas, h("div", {}, input.buttons, extras));
  node.append(
    side("Pick a digit, or draw on it", digit, clear),
    side("Pick a photograph, or drop one in", photograph, browse, picker),
    ...panels.map((panel) => panel.node),
    problem,
    h("p", { class: "hsb-caption" }, `${data.caption} They run in your browser, and your pictures stay there.`),
    tools(node, "live-network", rows, address.link),
  );

  const linked = (choices, number, usual) => (choices[Number(number)] ? Number(number) : usual);
  digit.pick(linked(data.digits, address.linked.digit, data.start[0]));
  photograph.pick(linked(data.photographs, address.linked.photograph, data.start[1]));
  started = true;
  const onload = () => ((networks = window.hsbLiveNetworks.map(loadNetwork)), answer());
  const onerror = () => (problem.textContent = "The networks' weights did not load. They are part of the built book.");
  setTimeout(() => document.head.append(h("script", { src: data.weights, onload, onerror })));
}
