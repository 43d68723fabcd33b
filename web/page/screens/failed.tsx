import type { MicrophoneError } from "privsdk";

import { Button, Screen, Text } from "../parts.js";
import { t } from "../text.js";

export type Failure = MicrophoneError["reason"] | "no signal" | "too short" | "no speech" | "too little speech";

/** A recording that did not work, and what to do about it. */
export function Failed({ reason, retry, leave }: { reason: Failure; retry: () => void; leave: () => void }) {
  const name = reason === "too short" ? "too little speech" : reason;
  return (
    <Screen
      title={t(`failed.${name}.title`)}
      mark="warning"
      actions={
        <>
          <Button kind="primary" label="button.retry" onClick={retry} />
          <Button label="button.home" onClick={leave} />
        </>
      }
    >
      <Text of={`failed.${name}.text`} />
    </Screen>
  );
}
