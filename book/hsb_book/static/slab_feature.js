// One slab feature under sliders. `data` comes from slab_feature.py, with every position computed.

function drawAnatomy({ model, el }) {
  const node = root(el, "hsb-anatomy");
  const { sliders, positions } = model.get("data");
  const [plot, text] = [h("div", { class: "hsb-density" }), h("p", { "aria-live": "polite" })];
  const inputs = sliders.map(({ name, values, start }) =>
    h("input", { type: "range", min: 0, max: values.length - 1, value: start, "aria-label": name, oninput: update }),
  );
  const outputs = sliders.map(() => h("b"));
  const kinds = { 1: ["hsb-plus", "y = +1"], "-1": ["hsb-minus", "y = −1"], 0: ["hsb-noise", "noise, either label"] };

  function update() {
    const index = inputs.reduce((sum, input, k) => sum * sliders[k].values.length + input.valueAsNumber, 0);
    const { bars = [], text: words } = positions[index];
    inputs.forEach((input, k) => {
      outputs[k].textContent = sliders[k].values[input.valueAsNumber];
      input.setAttribute("aria-valuetext", outputs[k].textContent);
    });
    const top = Math.max(4, ...bars.map((bar) => bar[2]));
    const boxes = bars.map(([start, end, height, label]) => {
      const style = `left:${50 * (start + 1)}%;width:${50 * (end - start)}%;height:${(100 * height) / top}%`;
      const title = `${kinds[label][1]}: density ${height} from ${start} to ${end}`;
      return h("span", { class: kinds[label][0], style, title }, label !== 0 && h("small", {}, label > 0 ? "+" : "−"));
    });
    plot.replaceChildren(...boxes);
    text.textContent = words;
    text.className = bars.length ? "" : "hsb-problem";
  }

  const fields = sliders.map(({ name }, k) => h("label", {}, h("span", {}, `${name}: `, outputs[k]), inputs[k]));
  const key = Object.values(kinds).map(([style, name]) => h("span", {}, h("i", { class: style }), name));
  const axis = h("div", { class: "hsb-axis" }, ["−1", "−0.5", "0", "0.5", "1"].map((tick) => h("small", {}, tick)));
  const title = h("div", { class: "hsb-key" }, h("b", {}, "Density given the label"), key);
  node.append(h("div", { class: "hsb-sliders" }, fields), title, plot, axis, text);
  update();
}
