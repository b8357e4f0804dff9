// Reads the arrays that the daemon sends.

/** Parses `{shape, values}` from a `.npy` of little-endian float32 in C order. */
export function readNpy(buffer) {
  const view = new DataView(buffer);
  const [start, length] = view.getUint8(6) === 1 ? [10, view.getUint16(8, true)] : [12, view.getUint32(8, true)];
  const header = new TextDecoder().decode(new Uint8Array(buffer, start, length));
  if (!header.includes("'<f4'") || header.includes("True")) throw new Error(`unexpected array: ${header}`);
  const shape = header
    .match(/\((.*)\)/)[1]
    .match(/\d+/g)
    .map(Number);
  return { shape, values: new Float32Array(buffer, start + length) };
}

/** The array at one index of the first axis. */
export function rowOf({ shape: [count, ...shape], values }, index) {
  const size = values.length / count;
  return { shape, values: values.subarray(index * size, (index + 1) * size) };
}
