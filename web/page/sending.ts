import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { type Device, type Status, StudyError } from "privsdk";

const LONGEST_WAIT_SECONDS = 120;
const CLOCK_MILLISECONDS = 5000;

export interface Sending {
  status: Status | undefined;
  isSending: boolean;
  /** Why the last upload failed. */
  obstacle: StudyError["reason"] | undefined;
  /** Read the status again, and upload. */
  refresh: () => Promise<void>;
}

/** Uploads at the start, on a new day, on return to the page or the network, and after a failure at growing intervals. */
export function useSending(device: Device, fail: (error: unknown) => void): Sending {
  const [status, setStatus] = useState<Status>();
  const [uploads, setUploads] = useState(0);
  const [obstacle, setObstacle] = useState<Sending["obstacle"]>();
  const retry = useRef<{ failures: number; timer?: number; isOver?: boolean }>({ failures: 0 }).current;

  const refresh = useCallback(async () => {
    const upload = async () => {
      clearTimeout(retry.timer);
      try {
        await device.upload();
        retry.failures = 0;
        setObstacle(undefined);
      } catch (error) {
        if (!(error instanceof StudyError) || ["withdrawn", "forgotten"].includes(error.reason)) throw error;
        setObstacle(error.reason);
        // At random, so that phones which lost the server together do not return together.
        const backoff = Math.min(LONGEST_WAIT_SECONDS, 4 * 2 ** retry.failures++) * (0.5 + Math.random() / 2);
        if (error.reason === "unavailable" && !retry.isOver) {
          clearTimeout(retry.timer);
          retry.timer = window.setTimeout(() => void refresh(), 1000 * Math.max(backoff, error.retrySeconds));
        }
      }
      setStatus(await device.status());
    };
    const stop = (error: unknown) => {
      if (!retry.isOver) fail(error);
      retry.isOver = true;
    };
    if (retry.isOver) return;
    await device.status().then(setStatus, stop);
    setUploads((count) => count + 1);
    void upload()
      .catch(stop)
      .finally(() => setUploads((count) => count - 1));
  }, [device]);

  useEffect(() => {
    const listeners = new AbortController();
    const wake = () => document.hidden || void refresh();
    addEventListener("online", wake, { signal: listeners.signal });
    document.addEventListener("visibilitychange", wake, { signal: listeners.signal });
    // A timer set for midnight would miss a change of the clock or the time zone.
    let day = new Date().toDateString();
    const clock = setInterval(() => {
      if (day !== (day = new Date().toDateString())) wake();
    }, CLOCK_MILLISECONDS);
    void refresh();
    return () => {
      retry.isOver = true;
      listeners.abort();
      clearInterval(clock);
      clearTimeout(retry.timer);
    };
  }, [refresh]);

  return { status, isSending: uploads > 0, obstacle, refresh };
}
