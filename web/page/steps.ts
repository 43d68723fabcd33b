import { useEffect, useState } from "preact/hooks";

interface Entry<Step> {
  step: Step;
  depth: number;
}

export interface Steps<Step> {
  step: Step;
  go: (step: Step) => void;
  back: () => void;
  /** Go back to the first entry, so that Back does not return to steps that are over. */
  unwind: () => Promise<void>;
}

/** Screens as entries of the browser's history, so that the phone's own Back button leads to the one before. */
export function useSteps<Step extends string>(first: Step): Steps<Step> {
  const entry = (): Entry<Step> => ({
    step: first,
    depth: 0,
    ...(history.state as { steps?: Entry<Step> } | null)?.steps,
  });
  const [step, setStep] = useState(entry().step);
  useEffect(() => {
    const follow = () => setStep(entry().step);
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, []);
  return {
    step,
    go(next) {
      history.pushState({ steps: { step: next, depth: entry().depth + 1 } }, "");
      setStep(next);
    },
    back: () => history.back(),
    async unwind() {
      if (!entry().depth) return;
      history.go(-entry().depth);
      // A browser may have dropped the oldest entries, and then sends no event.
      await new Promise((resolve) => {
        addEventListener("popstate", resolve, { once: true });
        setTimeout(resolve, 1000);
      });
    },
  };
}
