// The buttons that take a widget's view away: its link, its picture and its numbers.

import { button, h } from "./dom.js";

const WIDTH = 800; // of a saved picture, in CSS pixels, whatever the screen's
const LARGEST_SIDE = 16000; // of a canvas, in pixels

function download(name, blob) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

// As in tables.py, text that a spreadsheet would run as a formula gets a leading apostrophe.
function field(value) {
  const text = String(value ?? "");
  const risky = /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^[+-][\d.]+$/.test(text);
  const safe = risky ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

// The byte-order mark tells Excel that this is UTF-8.
const csv = (rows) => new Blob(["\uFEFF", ...rows.map((row) => `${row.map(field).join(",")}\n`)], { type: "text/csv" });

// A copy of `node` with no controls, in the light theme, that needs nothing from the page.
function stillCopy(node) {
  const copy = node.cloneNode(true);
  const canvases = node.querySelectorAll("canvas");
  copy.querySelectorAll("canvas").forEach((canvas, k) => {
    canvas.replaceWith(h("img", { class: canvas.className, src: canvases[k].toDataURL() }));
  });
  copy.querySelectorAll(".hsb-on-screen").forEach((part) => part.remove());
  const styles = [...document.querySelectorAll("style")].map((style) => style.textContent).filter((css) => css.includes(".hsb "));
  const attributes = { style: `box-sizing:border-box;width:${WIDTH}px;padding:16px;background:#fff` };
  return h("div", attributes, h("style", {}, [...new Set(styles)].join("\n")), copy);
}

// The height of `copy` where none of the page's styles reach it.
async function heightOf(copy) {
  const frame = h("iframe", { srcdoc: "", style: `position:fixed;visibility:hidden;width:${WIDTH}px` });
  await new Promise((resolve) => {
    frame.onload = resolve;
    document.body.append(frame);
  });
  const { offsetHeight } = frame.contentDocument.body.appendChild(copy.cloneNode(true));
  frame.remove();
  return offsetHeight;
}

// The browser draws HTML that is wrapped in an SVG image, so the picture is the widget's own drawing.
async function png(node) {
  const copy = stillCopy(node);
  const height = await heightOf(copy);
  const size = `width="${WIDTH}" height="${height}"`;
  const markup = new XMLSerializer().serializeToString(copy);
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" ${size}><foreignObject ${size}>${markup}</foreignObject></svg>`;
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const scale = Math.min(2, LARGEST_SIDE / height);
  const canvas = h("canvas", { width: Math.round(scale * WIDTH), height: Math.round(scale * height) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

// A button that copies what `text` gives. Where the browser forbids that, it offers the text to copy by hand.
export function copyButton(label, text) {
  const node = button(label, async () => {
    try {
      await navigator.clipboard.writeText(text());
      node.textContent = "Copied";
      setTimeout(() => (node.textContent = label), 2000);
    } catch {
      prompt("Copy this:", text());
    }
  });
  return node;
}

// `rows` gives the numbers on screen, headings first. `link` is missing where the widget has no address.
export function tools(node, name, rows, link) {
  return h(
    "div",
    { class: "hsb-tools hsb-on-screen" },
    link ? copyButton("Copy link", link) : null,
    button("PNG", async () => download(`${name}.png`, await png(node)), { "aria-label": "Download this view as PNG" }),
    button("CSV", () => download(`${name}.csv`, csv(rows())), { "aria-label": "Download these numbers as CSV" }),
  );
}
