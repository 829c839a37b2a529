// Turns a reader's drawing or picture into the pixels that the networks take. Nothing leaves the page.

export const SIDE = 32;
const DIGIT_BOX = 20; // MNIST fits each digit into this many pixels, and centres its mass
const STROKE = 2.6; // about the width of its pens, in those pixels

function blankCanvas(colour) {
  const context = Object.assign(document.createElement("canvas"), { width: SIDE, height: SIDE }).getContext("2d");
  context.fillStyle = colour;
  context.fillRect(0, 0, SIDE, SIDE);
  return context;
}

const channelsOf = (context, count) => context.getImageData(0, 0, SIDE, SIDE).data.filter((_, i) => i % 4 < count);

// `strokes` is a list of lists of [x, y], and `place` moves each point.
export function drawStrokes(context, strokes, width, place = (point) => point) {
  Object.assign(context, { strokeStyle: "#fff", lineWidth: width, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    const [x, y] = place(stroke[0]);
    context.beginPath();
    context.moveTo(x + 0.01, y); // so that a single tap leaves a dot
    stroke.forEach((point) => context.lineTo(...place(point)));
    context.stroke();
  }
}

export function digitFrom(strokes) {
  const points = strokes.flat();
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const scale = (DIGIT_BOX - STROKE) / Math.max(Math.max(...xs) - left, Math.max(...ys) - top, 1);
  const drawnAt = (x0, y0) => {
    const context = blankCanvas("#000");
    drawStrokes(context, strokes, STROKE, ([x, y]) => [x0 + scale * (x - left), y0 + scale * (y - top)]);
    return channelsOf(context, 1);
  };
  const margin = (SIDE - DIGIT_BOX) / 2;
  const ink = drawnAt(margin, margin);
  const total = ink.reduce((sum, value) => sum + value, 0) || 1;
  const centre = (coordinate) => ink.reduce((sum, value, i) => sum + value * coordinate(i), 0) / total;
  return drawnAt(margin + SIDE / 2 - centre((i) => i % SIDE), margin + SIDE / 2 - centre((i) => Math.floor(i / SIDE)));
}

// The middle square of a picture. It is halved in steps, since one large step would skip most pixels.
export async function photographFrom(file) {
  let image = await createImageBitmap(file);
  let side = Math.min(image.width, image.height);
  let [x, y] = [(image.width - side) / 2, (image.height - side) / 2];
  while (side > 2 * SIDE) {
    const size = Math.ceil(side / 2);
    const half = Object.assign(document.createElement("canvas"), { width: size, height: size });
    half.getContext("2d").drawImage(image, x, y, side, side, 0, 0, size, size);
    [image, side, x, y] = [half, size, 0, 0];
  }
  const context = blankCanvas("#fff");
  context.drawImage(image, x, y, side, side, 0, 0, SIDE, SIDE);
  return channelsOf(context, 3);
}
