import { useEffect, useState } from "preact/hooks";
import { type Device, type Microphone, MicrophoneError, type Status, type Task } from "privsdk";

import { mayLockItself } from "../browser.js";
import { useListening } from "../listening.js";
import { Button, Meter, Screen, Text, Waiting } from "../parts.js";
import { meterLevel } from "../room.js";
import { noteUnfinished, titleOf } from "../tasks.js";
import { counted, t } from "../text.js";
import { Failed, type Failure } from "./failed.js";
import { Prompt } from "./prompt.js";

/** Its sound is dropped, and with it the tap, the microphone's start and a screen reader's voice. */
const COUNTDOWN_SECONDS = 3;
/** An iPhone locks itself 30 s after the last tap at the soonest, and this much has been heard by then. */
const SECONDS_BEFORE_LOCK = 20;

type State =
  | { phase: "preparing" | "intro" | "saving" | "saved" }
  /** `seconds` is below 0 during the countdown. */
  | { phase: "recording"; seconds: number; level: number }
  | { phase: "failed"; reason: Failure };

interface Props {
  device: Device;
  status: Status;
  task: Task;
  /** A record was queued. */
  recorded: () => Promise<void>;
  done: () => void;
  fail: (error: unknown) => void;
}

export function TaskScreen({ device, status, task, recorded, done, fail }: Props) {
  const { canRedo, failures } = status.of(task);
  const [state, setState] = useState<State>({ phase: "preparing" });
  const listening = useListening();
  useEffect(() => {
    device.prepare().then(() => setState({ phase: "intro" }), fail);
    return () => noteUnfinished(false);
  }, [device]);

  const record = async (microphone: Microphone, signal: AbortSignal) => {
    const stream = await device.record(task, microphone.sampleRate, { redo: canRedo });
    let seconds = -COUNTDOWN_SECONDS;
    try {
      for await (const chunk of microphone) {
        if (signal.aborted) break;
        // `flush` reports a push that failed.
        if (seconds >= 0) void stream.push(chunk);
        const before = seconds;
        seconds += chunk.length / microphone.sampleRate;
        if (before < 0 && seconds >= 0 && "vibrate" in navigator) navigator.vibrate(80);
        if (seconds >= task.seconds) break;
        setState({ phase: "recording", seconds, level: meterLevel(chunk) });
      }
    } catch (error) {
      // Where the screen cannot be kept awake, a lock would end every try, so keep the sound up to the lock.
      const isLock = mayLockItself && error instanceof MicrophoneError && error.wasHidden;
      if (!isLock || seconds < SECONDS_BEFORE_LOCK) throw error;
    }
    if (signal.aborted) return;
    setState({ phase: "saving" });
    const reason = await stream.flush();
    noteUnfinished(false);
    await recorded();
    setState(reason ? { phase: "failed", reason } : { phase: "saved" });
  };
  const stopped = (error: unknown) => {
    // The note of an unfinished task stays, since a reload also ends here.
    if (!(error instanceof MicrophoneError)) return fail(error);
    setState({ phase: "failed", reason: error.reason });
    const cause = error.wasHidden ? "paused" : "microphone busy";
    device.miss(task, error.reason === "no permission" ? error.reason : cause).then(recorded, fail);
  };
  const start = () => {
    noteUnfinished(true);
    setState({ phase: "recording", seconds: -COUNTDOWN_SECONDS, level: 0 });
    listening.start(record, stopped);
  };
  const reset = () => {
    listening.cancel();
    noteUnfinished(false);
    setState({ phase: "intro" });
  };

  switch (state.phase) {
    case "preparing":
      return <Waiting title="app.preparing" />;
    case "saving":
      return <Waiting title="task.saving" />;
    case "failed":
      return <Failed reason={state.reason} failures={failures} isRedo={canRedo} retry={reset} leave={done} />;
    case "saved":
      return (
        <Screen
          title={t("task.savedTitle")}
          mark="done"
          actions={
            <>
              <Button kind="primary" label="button.continue" onClick={done} />
              {canRedo && <Button label="task.redo" onClick={reset} />}
            </>
          }
        >
          <Text of="task.saved" />
        </Screen>
      );
  }
  const actions =
    state.phase === "recording" ? (
      <>
        <Gauges {...state} limit={task.seconds} />
        <Button label="task.restart" onClick={reset} />
        <Button kind="primary" label="task.finish" disabled={state.seconds < 0} onClick={() => listening.finish()} />
      </>
    ) : (
      <>
        <p class="how">
          {t("task.how", { seconds: task.seconds })} {canRedo && t("task.replaces")}
        </p>
        <Button label="button.back" onClick={done} />
        <Button kind="primary" label="task.start" onClick={start} />
      </>
    );
  const isIntro = state.phase === "intro";
  return (
    <Screen title={titleOf(task.name, status.study)} isDocked isTight actions={actions}>
      <Prompt task={task} isRecording={!isIntro} />
      {isIntro && mayLockItself && task.seconds > SECONDS_BEFORE_LOCK && <p class="quiet">{t("task.mayLock")}</p>}
      <p class="unseen" role="status">
        {!isIntro && t("task.ready")}
      </p>
    </Screen>
  );
}

/** Nothing here is announced, since a screen reader's voice would be recorded. */
function Gauges({ seconds, level, limit }: { seconds: number; level: number; limit: number }) {
  const isLive = seconds >= 0;
  return (
    <div class="gauges">
      <p>
        <strong class={isLive ? "live" : undefined}>{t(isLive ? "task.speak" : "task.ready")}</strong>
        <span>{isLive ? counted("task.left", Math.ceil(limit - seconds)) : Math.ceil(-seconds)}</span>
      </p>
      <Meter level={level} />
    </div>
  );
}
