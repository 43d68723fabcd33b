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

  async run<Name extends string>(
    inputs: Record<string, Input>,
    outputs: readonly Name[],
  ): Promise<Record<Name, Float32Array>> {
    const feeds = Object.entries(inputs).map(([name, input]) => {
      const tensor = "shape" in input ? new Tensor(input.values, input.shape) : new Tensor(input);
      return [name, tensor] as const;
    });
    const results = await this.session.run(Object.fromEntries(feeds), outputs);
    const values = Object.entries(results).map(([name, tensor]) => [name, tensor.data]);
    return Object.fromEntries(values) as Record<Name, Float32Array>;
  }
}
