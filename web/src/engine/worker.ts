import { expose } from "comlink";

import { engine } from "./engine.js";

// In pages of 64 KiB: 512 MiB, which holds the largest model that a study may have, and then 256 MiB.
const [MOST_PAGES, FEWER_PAGES] = [8192, 4096];

// ONNX Runtime reserves 4 GiB and has no setting for it, and iOS 16 and 17 may refuse that. Only this worker is changed.
WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
  construct(Memory, [wish]: [WebAssembly.MemoryDescriptor]) {
    const within = (pages: number) => new Memory({ ...wish, maximum: Math.min(wish.maximum ?? pages, pages) });
    try {
      return within(MOST_PAGES);
    } catch {
      return within(FEWER_PAGES);
    }
  },
});

expose(engine);
