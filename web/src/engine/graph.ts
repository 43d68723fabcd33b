import { env, InferenceSession, Tensor } from "#onnxruntime";

import type { Bytes } from "../core/bytes.js";
import { PrivsdkError } from "../core/errors.js";
import { givesKnownAnswer } from "./known-answer.js";

// More threads would need cross-origin isolation, and would spin between windows.
env.wasm.numThreads = 1;

let verdict: Promise<boolean> | undefined;

/** Start the runtime, and return whether it computes rightly in this browser. */
export function checkRuntime(): Promise<boolean> {
  return (verdict ??= givesKnownAnswer().catch((cause: unknown) => {
    verdict = undefined;
    throw new PrivsdkError(`ONNX Runtime cannot start (${String(cause).split("\n")[0]})`, { cause });
  }));
}

/** A vector, or the values of a matrix and its shape. */
type Input = Float32Array | { values: Float32Array; shape: number[] };
export type Pool = Record<string, Input>;

export function valuesOf(tensor: Input | undefined): Float32Array {
  if (!tensor) throw new PrivsdkError("a graph lacks one of its outputs; copy the model again");
  return "shape" in tensor ? tensor.values : tensor;
}

/** One ONNX graph, whose tensors are all float32. */
export class Graph {
  private constructor(private readonly session: InferenceSession) {}

  static async load(bytes: Bytes, name: string): Promise<Graph> {
    if (!(await checkRuntime())) throw new PrivsdkError("this browser computes wrong numbers; update it");
    try {
      return new Graph(await InferenceSession.create(bytes, { logSeverityLevel: 3 }));
    } catch (cause) {
      throw new PrivsdkError(`${name}: ONNX Runtime cannot load it (${String(cause).split("\n")[0]})`, { cause });
    }
  }

  async run<Name extends string>(inputs: Pool, outputs: readonly Name[]): Promise<Record<Name, Float32Array>> {
    const results = Object.entries(await this.runAll(inputs, outputs));
    return Object.fromEntries(results.map(([name, tensor]) => [name, valuesOf(tensor)])) as Record<Name, Float32Array>;
  }

  /** Give the graph those of the pool's tensors that it declares, and return its outputs by name. */
  async runAll(pool: Pool, outputs = this.session.outputNames): Promise<Pool> {
    const feeds = Object.entries(pool)
      .filter(([name]) => this.session.inputNames.includes(name))
      .map(
        ([name, input]) =>
          [name, "shape" in input ? new Tensor(input.values, input.shape) : new Tensor(input)] as const,
      );
    const results = Object.entries(await this.session.run(Object.fromEntries(feeds), outputs));
    return Object.fromEntries(
      results.map(([name, { data, dims }]) => [name, { values: data as Float32Array, shape: [...dims] }]),
    );
  }
}
