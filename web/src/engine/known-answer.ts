/** A small inference whose answer is worked out here too. Safari 16.4 runs the runtime, and gives wrong numbers. */

import { InferenceSession, Tensor } from "#onnxruntime";

// y = Tanh(MatMul(Relu(Conv(x, w)), m)), in opset 17. The odd sizes reach the ends of the vector loops.
const GRAPH =
  "CAg6owEKDwoBeAoBdxIBYyIEQ29udgoMCgFjEgFyIgRSZWx1ChEKAXIKAW0SAXAiBk1hdE11bAoMCgFwEgF5IgRUYW5oEgFrWhcKAXgSEgoQCAES" +
  "DAoCCAEKAggECgIIKFoXCgF3EhIKEAgBEgwKAggICgIIBAoCCANaEwoBbRIOCgwIARIICgIIJgoCCBNiFwoBeRISChAIARIMCgIIAQoCCAgKAggT" +
  "QgQKABAR";
const [CHANNELS, LENGTH, FILTERS, TAPS, STEPS, COLUMNS] = [4, 40, 8, 3, 38, 19];
const TOLERANCE = 1e-4;
// A browser compiles a function again once it has run often, and may get only that version wrong.
const RUNS = 50;

const range = (length: number) => Array.from({ length }, (_, at) => at);
const sum = (length: number, term: (at: number) => number) => range(length).reduce((all, at) => all + term(at), 0);
const wave = (length: number) => Float32Array.from(range(length), (at) => Math.sin(at * at + length) / 2);

export async function givesKnownAnswer(): Promise<boolean> {
  const [x, w, m] = [wave(CHANNELS * LENGTH), wave(FILTERS * CHANNELS * TAPS), wave(STEPS * COLUMNS)];
  const convolved = (filter: number, step: number) =>
    sum(CHANNELS, (channel) =>
      sum(TAPS, (tap) => x[channel * LENGTH + step + tap]! * w[(filter * CHANNELS + channel) * TAPS + tap]!),
    );
  const expected = range(FILTERS).flatMap((filter) => {
    const steps = range(STEPS).map((step) => Math.max(convolved(filter, step), 0));
    return range(COLUMNS).map((column) => Math.tanh(sum(STEPS, (step) => steps[step]! * m[step * COLUMNS + column]!)));
  });

  const session = await InferenceSession.create(Uint8Array.from(atob(GRAPH), (letter) => letter.charCodeAt(0)));
  const feeds = {
    x: new Tensor(x, [1, CHANNELS, LENGTH]),
    w: new Tensor(w, [FILTERS, CHANNELS, TAPS]),
    m: new Tensor(m, [STEPS, COLUMNS]),
  };
  let isRight = true;
  for (let run = 0; run < RUNS && isRight; run++) {
    const found = (await session.run(feeds)).y!.data as Float32Array;
    isRight = expected.every((value, at) => Math.abs(found[at]! - value) < TOLERANCE);
  }
  await session.release();
  return isRight;
}
