// One slab feature under sliders. `data` comes from slab_feature.py, with every position computed.

import { addressOf } from "hsb/address.js";
import { h, root } from "hsb/dom.js";
import { tools } from "hsb/tools.js";

const KINDS = { 1: ["hsb-plus", "y = +1"], "-1": ["hsb-minus", "y = −1"], 0: ["hsb-noise", "noise, either label"] };
const TICKS = 4; // of the density's axis, above zero

function box([start, end, height, label], top) {
  const style = `left:${50 * (start + 1)}%;width:${50 * (end - start)}%;height:${(100 * height) / top}%`;
  const title = `${KINDS[label][1]}: density ${height} from ${start} to ${end}`;
  return h("span", { class: KINDS[label][0], style, title }, label !== 0 && h("small", {}, label > 0 ? "+" : "−"));
}

export function draw(el, { sliders, positions }) {
  const node = root(el, "hsb-anatomy");
  const [plot, text] = [h("div", { class: "hsb-density" }), h("p", { "aria-live": "polite" })];
  const value = (k) => sliders[k].values[inputs[k].valueAsNumber];
  const address = addressOf(el, () => Object.fromEntries(sliders.map(({ key }, k) => [key, value(k)])));
  const inputs = sliders.map(({ key, name, values, start }) => {
    const linked = values.indexOf(address.linked[key]);
    const range = { type: "range", min: 0, max: values.length - 1, value: linked < 0 ? start : linked, autocomplete: "off" };
    return h("input", { ...range, class: "hsb-on-screen", "aria-label": name, oninput: () => (update(), address.remember()) });
  });
  const outputs = sliders.map(() => h("b"));
  const position = () => positions[inputs.reduce((sum, input, k) => sum * sliders[k].values.length + input.valueAsNumber, 0)];

  function update() {
    const { bars = [], text: words } = position();
    inputs.forEach((input, k) => input.setAttribute("aria-valuetext", (outputs[k].textContent = value(k))));
    const unit = Math.ceil(Math.max(1, ...bars.map((bar) => bar[2])) / TICKS);
    const ticks = Array.from({ length: TICKS + 1 }, (_, k) => h("i", { style: `bottom:${(100 * k) / TICKS}%` }, h("small", {}, k * unit)));
    plot.replaceChildren(...ticks, ...bars.map((bar) => box(bar, TICKS * unit)));
    text.textContent = words;
    text.className = bars.length ? "" : "hsb-problem";
  }

  function rows() {
    const settings = sliders.map((_, k) => value(k));
    const bars = (position().bars ?? []).map(([start, end, height, label]) => [...settings, label || "either", start, end, height]);
    return [[...sliders.map(({ key }) => key), "label", "from", "to", "density"], ...bars];
  }

  const fields = sliders.map(({ name }, k) => h("label", {}, h("span", {}, `${name}: `, outputs[k]), inputs[k]));
  const key = Object.values(KINDS).map(([style, name]) => h("span", {}, h("i", { class: style }), name));
  const axis = h("div", { class: "hsb-axis" }, ["−1", "−0.5", "0", "0.5", "1"].map((tick) => h("small", {}, tick)));
  const title = h("div", { class: "hsb-key" }, h("b", {}, "Density given the label"), key);
  const axisName = h("small", { class: "hsb-axis-name" }, "value of the feature");
  node.append(h("div", { class: "hsb-sliders" }, fields), title, plot, axis, axisName, text);
  node.append(tools(node, "slab-feature", rows, address.link));
  update();
}
