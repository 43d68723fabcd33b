import { useEffect, useRef } from "preact/hooks";
import { Microphone } from "privsdk";

export interface Listening {
  /**
   * Open the microphone for `use`, and keep the screen awake meanwhile. Call it straight from a tap.
   * `signal` says that the participant cancelled or left the screen: then nothing may be kept or shown.
   */
  start(use: (microphone: Microphone, signal: AbortSignal) => Promise<void>, fail: (error: unknown) => void): void;
  /** End the sound, and let `use` finish. */
  finish(): void;
  cancel(): void;
}

export function useListening(): Listening {
  const current = useRef<{ controller: AbortController; microphone?: Microphone }>(undefined);
  const finish = () => current.current?.microphone?.close();
  const cancel = () => {
    current.current?.controller.abort();
    finish();
  };
  useEffect(() => cancel, []);
  return {
    finish,
    cancel,
    start(use, fail) {
      cancel();
      const run: NonNullable<typeof current.current> = (current.current = { controller: new AbortController() });
      const { signal } = run.controller;
      const awake = "wakeLock" in navigator ? navigator.wakeLock.request().catch(() => undefined) : undefined;
      void Microphone.open()
        .then((microphone) => {
          run.microphone = microphone;
          return signal.aborted ? undefined : use(microphone, signal);
        })
        .catch((error: unknown) => signal.aborted || fail(error))
        .finally(() => {
          run.microphone?.close();
          void awake?.then((lock) => lock?.release());
        });
    },
  };
}
