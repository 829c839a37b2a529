// The front page's live networks. `data` comes from live/widget.py.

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
      buttons.forEach((button, k) => button.setAttribute("aria-pressed", k === input.number));
      canvas.setAttribute("aria-label", `${kind}: ${choices[input.number]?.name ?? "your own"}`);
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
  function show(probabilities) {
    const best = probabilities.indexOf(Math.max(...probabilities));
    verdict.textContent = labels[best];
    rows.forEach((row, k) => {
      row.style.setProperty("--share", probabilities[k]);
      row.classList.toggle("hsb-live-best", k === best);
      row.lastChild.textContent = `${(100 * probabilities[k]).toFixed(0)}%`;
    });
  }
  return { node, show };
}

function drawLiveNetwork({ model, el }) {
  const data = model.get("data");
  const node = root(el, "hsb-live");
  const panels = data.titles.map((title) => answerPanel(title, data.labels));
  const problem = h("div", { class: "hsb-problem", role: "alert" });
  let [networks, due, answered] = [null, false, null];

  function answer() {
    due = false;
    const [withDigits, without] = networks;
    panels[0].show(withDigits(SIDE, digit.pixels, photograph.pixels));
    if (answered !== photograph.pixels) panels[1].show(without(SIDE, (answered = photograph.pixels)));
  }

  function changed() {
    problem.textContent = "";
    if (!networks) return;
    if (!due) setTimeout(answer); // one answer for however many moves of the pen have come in
    due = true;
    const stored = digit.number !== null && photograph.number !== null; // a reader's own input is never put in a link
    history.replaceState(null, "", stored ? `#live=${digit.number},${photograph.number}` : location.href.split("#")[0]);
  }

  const digit = chooser("Digit", data.digits, (replaced) => (replaced && forgetStrokes(), changed()));
  const photograph = chooser("Photograph", data.photographs, changed);
  const forgetStrokes = listenToPen(digit.canvas, (strokes) => digit.pick(digitFrom(strokes), false));
  const clear = h("button", { type: "button", onclick: () => digit.pick(new Uint8Array(SIDE ** 2)) }, "Clear");

  async function useFile(file) {
    try {
      if (file) photograph.pick(await photographFrom(file));
    } catch {
      problem.textContent = `This browser cannot read ${file.name} as a picture: try a JPEG or a PNG.`;
    }
  }
  const picker = h("input", { type: "file", accept: "image/*", hidden: true, onchange: () => useFile(picker.files[0]) });
  const browse = h("button", { type: "button", onclick: () => picker.click() }, "Use your own");
  node.addEventListener("dragover", (event) => event.preventDefault());
  node.addEventListener("drop", (event) => (event.preventDefault(), useFile(event.dataTransfer.files[0])));

  const side = (title, input, ...extras) =>
    h("div", { class: "hsb-live-side" }, h("div", { class: "hsb-title" }, title), input.canvas, h("div", {}, input.buttons, extras));
  node.append(
    side("Pick a digit, or draw on it", digit, clear),
    side("Pick a photograph, or drop one in", photograph, browse, picker),
    ...panels.map((panel) => panel.node),
    problem,
    h("p", { class: "hsb-caption" }, `${data.caption} They run in your browser, and your pictures stay there.`),
  );

  const linked = location.hash.match(/^#live=(\d+),(\d+)$/)?.slice(1).map(Number) ?? [];
  const [firstDigit, firstPhotograph] = data.digits[linked[0]] && data.photographs[linked[1]] ? linked : data.start;
  digit.pick(firstDigit);
  photograph.pick(firstPhotograph);
  const onload = () => ((networks = window.hsbLiveNetworks.map(loadNetwork)), answer());
  const onerror = () => (problem.textContent = "The networks' weights did not load. They are part of the built book.");
  setTimeout(() => document.head.append(h("script", { src: data.weights, onload, onerror })));
}
