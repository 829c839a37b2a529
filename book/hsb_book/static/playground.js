// The playground that needs no kernel. `data` comes from playground.py, with every map's scores and rank.

import { addressOf } from "hsb/address.js";
import { button, h, pictures, root } from "hsb/dom.js";
import { explorer } from "hsb/explorer.js";
import { tools } from "hsb/tools.js";
import { fromText, isWhole, mapOf, picker, sorted, toggled, toText } from "./playground_map.js";
import { ranks } from "./playground_ranks.js";

const inWords = (map, names) => map.map((classes, k) => `${k + 1}: ${classes.map((n) => names[n]).join(", ")}`).join("; ");

// One map's run, as the explorer takes it. Entries go by digit, true label and predicted label.
function explorerData(data, { classes, counts, scores, landed }) {
  const [labels, n] = [classes.map((number) => data.names[number]), classes.length];
  const metrics = data.explorer.runs[0].frames[0].metrics.map(([name, , hint], k) => [name, scores[k], hint]);
  const examples = landed.map((rows, entry) => {
    const [digit, label] = [Math.floor(entry / n ** 2), classes[Math.floor(entry / n) % n]];
    return rows.map((row) => [data.digits[digit][row], data.photographs[label][row]]);
  });
  const caption = `${inWords(mapOf(classes), data.names)}. ${data.protocol}.`;
  const run = { choices: ["", "", ""], caption, examples, frames: [{ step: null, counts, metrics }] };
  return { ...data.explorer, labels, predicted: labels, runs: [run], guide: "" };
}

export function draw(el, data) {
  const node = root(el, "hsb-playground");
  const images = pictures(data.sheet);
  const byClasses = new Map(data.maps.map((run) => [String(run.classes), run]));
  const address = addressOf(el, () => ({ map: toText(map, data.names), ...shown?.view() }));
  let map = fromText(address.linked.map, data.names) ?? mapOf(data.start);
  let shown = null; // the explorer of the map's run

  const grid = picker(data, images, (digit, number) => change(toggled(map, digit, number)));
  const plot = ranks(data.maps, byClasses.get(String(data.paper)), (run) => change(mapOf(run.classes)));
  const [verdict, result] = [h("div", { class: "hsb-verdict", role: "status" }), h("div", { class: "hsb-result" })];

  function words(run, mirrored) {
    const short = map.findIndex((classes) => classes.length < 2);
    if (short >= 0) return [h("b", {}, `Pick ${map[short].length ? "one more class" : "two classes"} for digit ${short + 1}.`)];
    const published = `${data.maps.length} of the ${data.possible} maps`;
    if (!run) return [h("b", {}, "This map has no published result."), ` So far ${published} have one. The editor can train it.`];
    const among = data.maps.length < data.possible ? `the ${data.maps.length} published maps` : `all ${data.possible} maps`;
    const mirror = " This map was not trained. Shown is its mirror, with the two digits exchanged.";
    return [h("b", {}, `AHCA ${run.scores[0]}: rank ${run.rank} of ${among}.`), mirrored ? h("span", { class: "hsb-mirror" }, mirror) : ""];
  }

  function update(linked) {
    const [first, second] = sorted(map);
    const mirrored = second[0] < first[0]; // in a published map, digit 1 has the first class
    const run = isWhole(map) ? byClasses.get(String(mirrored ? [second, first] : [first, second])) : undefined;
    grid.show(map);
    plot.show(run);
    verdict.replaceChildren(...words(run, mirrored));
    result.style.minHeight = run ? "" : `${result.offsetHeight}px`; // so that the page keeps its length
    result.replaceChildren();
    shown = run && explorer(result, explorerData(data, run), { linked, changed: address.remember, sheet: images });
  }

  function change(next) {
    map = next;
    update({ show: shown?.view().show });
    address.remember();
  }

  const jump = (text, classes) => button(text, () => change(mapOf(classes)));
  const jumps = [jump("The paper's map", data.paper), jump("Highest", data.maps[0].classes), jump("Lowest", data.maps.at(-1).classes)];
  const title = h("div", { class: "hsb-title" }, "Give each digit two classes");
  const caveat = h("p", { class: "hsb-caption" }, "Each map has one run, so maps that are close could change places with another seed.");
  const rows = () => shown?.rows() ?? [["map", "result"], [inWords(map, data.names), "none"]];
  node.append(images.style, h("div", { class: "hsb-top" }, title, h("div", { class: "hsb-controls hsb-on-screen" }, jumps)));
  node.append(grid.node, verdict, plot.node, result, caveat, tools(node, "pairing", rows, address.link));
  update(address.linked);
}
