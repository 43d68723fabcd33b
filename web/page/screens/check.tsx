import { useState } from "preact/hooks";
import { type Microphone, MicrophoneError } from "privsdk";

import { useListening } from "../listening.js";
import { Button, Meter, Screen, Text } from "../parts.js";
import { meterLevel, RoomCheck, type Verdict } from "../room.js";
import { t } from "../text.js";
import { Failed, type Failure } from "./failed.js";

const QUIET_SECONDS = 3;
const SPEAKING_SECONDS = 5;

type State =
  | { phase: "intro" }
  | { phase: "quiet" | "speak"; level: number }
  | { phase: "verdict"; verdict: Verdict; isProcessed: boolean }
  | { phase: "failed"; reason: Failure };

/** Listens to the room and then to the voice. Nothing of it is kept or sent. */
export function Check({ done, fail }: { done: () => void; fail: (error: unknown) => void }) {
  const [state, setState] = useState<State>({ phase: "intro" });
  const listening = useListening();

  const hear = async (microphone: Microphone, signal: AbortSignal) => {
    const check = new RoomCheck();
    let seconds = 0;
    for await (const chunk of microphone) {
      seconds += chunk.length / microphone.sampleRate;
      if (signal.aborted || seconds > QUIET_SECONDS + SPEAKING_SECONDS) break;
      const isQuiet = seconds < QUIET_SECONDS;
      check.hear(isQuiet ? "room" : "voice", chunk);
      setState({ phase: isQuiet ? "quiet" : "speak", level: meterLevel(chunk) });
    }
    if (signal.aborted) return;
    setState({ phase: "verdict", verdict: check.verdict, isProcessed: microphone.processing.length > 0 });
  };
  const start = () => {
    setState({ phase: "quiet", level: 0 });
    listening.start(hear, (error) =>
      error instanceof MicrophoneError ? setState({ phase: "failed", reason: error.reason }) : fail(error),
    );
  };
  const reset = () => {
    listening.cancel();
    setState({ phase: "intro" });
  };

  switch (state.phase) {
    case "intro":
      return (
        <Screen
          title={t("check.title")}
          actions={
            <>
              <Button kind="primary" label="check.start" onClick={start} />
              <Button label="check.skip" onClick={done} />
            </>
          }
        >
          <Text of="check.text" />
        </Screen>
      );
    case "quiet":
    case "speak":
      return (
        <Screen title={t(`check.${state.phase}`)} actions={<Button label="check.stop" onClick={reset} />}>
          <Text of={`check.${state.phase}Text`} />
          <Meter level={state.level} />
        </Screen>
      );
    case "failed":
      return <Failed reason={state.reason} retry={start} leave={done} />;
    case "verdict": {
      const isGood = state.verdict === "good";
      return (
        <Screen
          title={t(`check.${state.verdict}.title`)}
          mark={isGood ? "done" : "warning"}
          actions={
            <>
              {!isGood && <Button kind="primary" label="button.retry" onClick={start} />}
              <Button
                kind={isGood ? "primary" : undefined}
                label={isGood ? "button.continue" : "check.anyway"}
                onClick={done}
              />
            </>
          }
        >
          <Text of={`check.${state.verdict}.text`} />
          {state.isProcessed && <Text of="check.processed" />}
        </Screen>
      );
    }
  }
}
