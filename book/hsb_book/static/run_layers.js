// Runs a list of layers from networks.py. A map is { side, channels, values }, with values as [row, column, channel].

export const decodeBytes = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

function unpack(layer) {
  if (!layer.weights) return layer;
  const bytes = new Int8Array(decodeBytes(layer.weights).buffer);
  const perOutput = bytes.length / layer.scale.length;
  return { ...layer, weights: Float32Array.from(bytes, (byte, i) => byte * layer.scale[Math.floor(i / perOutput)]) };
}

// The values under the kernel at one position, with zeros outside the map.
function gather(patch, { side, channels, values }, size, top, left) {
  let at = 0;
  for (let row = top; row < top + size; row++) {
    for (let column = left; column < left + size; column++) {
      const inside = row >= 0 && row < side && column >= 0 && column < side;
      const start = (row * side + column) * channels;
      for (let c = 0; c < channels; c++) patch[at++] = inside ? values[start + c] : 0;
    }
  }
}

// Four outputs at a time, so that each value of the patch is read once for all of them.
function multiply(patch, weights, bias, out, at) {
  const n = patch.length;
  for (let k = 0; k < bias.length; k += 4) {
    let a = 0, b = 0, c = 0, d = 0;
    for (let i = 0, w = k * n; i < n; i++, w++) {
      const x = patch[i];
      a += x * weights[w];
      b += x * weights[w + n];
      c += x * weights[w + 2 * n];
      d += x * weights[w + 3 * n];
    }
    out[at + k] = a + bias[k];
    out[at + k + 1] = b + bias[k + 1];
    out[at + k + 2] = c + bias[k + 2];
    out[at + k + 3] = d + bias[k + 3];
  }
}

const OPERATIONS = {
  standardise: (map, { mean, std }) => ({
    ...map,
    values: Float32Array.from(map.values, (value, i) => (value - mean[i % map.channels]) / std[i % map.channels]),
  }),

  convolve(map, { size, stride, weights, bias }) {
    const [side, channels, margin] = [Math.ceil(map.side / stride), bias.length, size >> 1];
    const [values, patch] = [new Float32Array(side * side * channels), new Float32Array(size * size * map.channels)];
    for (let pixel = 0; pixel < side * side; pixel++) {
      gather(patch, map, size, Math.floor(pixel / side) * stride - margin, (pixel % side) * stride - margin);
      multiply(patch, weights, bias, values, pixel * channels);
    }
    return { side, channels, values };
  },

  average({ side, channels, values }) {
    const means = new Float32Array(channels);
    values.forEach((value, i) => (means[i % channels] += value / side ** 2));
    return { side: 1, channels, values: means };
  },
};

// Gives a function from square images, whose channels it joins, to the probability of each label.
export function loadNetwork(packed) {
  const layers = packed.map(unpack);
  return (side, ...images) => {
    const joined = [];
    for (let pixel = 0; pixel < side * side; pixel++) {
      for (const image of images) {
        const channels = image.length / side ** 2;
        joined.push(...image.subarray(pixel * channels, (pixel + 1) * channels));
      }
    }
    const maps = [{ side, channels: joined.length / side ** 2, values: joined }];
    for (const layer of layers) {
      const map = OPERATIONS[layer.op](maps[layer.input], layer);
      const [values, added] = [map.values, maps[layer.add]?.values];
      if (added) for (let i = 0; i < values.length; i++) values[i] += added[i];
      if (layer.relu) for (let i = 0; i < values.length; i++) values[i] = Math.max(0, values[i]);
      maps.push(map);
    }
    const logits = [...maps.at(-1).values];
    const odds = logits.map((logit) => Math.exp(logit - Math.max(...logits)));
    return odds.map((value) => value / odds.reduce((sum, other) => sum + other));
  };
}
