import type { MicrophoneError, Session } from "privsdk";

import { Button, Screen, Text } from "../parts.js";
import { TRIES_BEFORE_REST } from "../tasks.js";
import { t } from "../text.js";

export type Failure = MicrophoneError["reason"] | NonNullable<Session["reason"]>;

interface Props {
  reason: Failure;
  /** Today's tries at this task that could not be used. */
  failures?: number;
  /** Whether an earlier recording of today still counts. */
  isRedo?: boolean;
  retry: () => void;
  leave: () => void;
}

/** A recording that did not work, and what to do about it. Someone who is unwell is never pressed to keep trying. */
export function Failed({ reason, failures = 0, isRedo = false, retry, leave }: Props) {
  const name = reason === "too short" ? "too little speech" : reason;
  const mayRest = isRedo || failures >= TRIES_BEFORE_REST;
  const again = <Button key="again" kind={mayRest ? undefined : "primary"} label="button.retry" onClick={retry} />;
  const home = <Button key="home" kind={mayRest ? "primary" : undefined} label="button.home" onClick={leave} />;
  return (
    <Screen title={t(`failed.${name}.title`)} mark="warning" actions={mayRest ? [home, again] : [again, home]}>
      <Text of={`failed.${name}.text`} />
      {mayRest && <p class="notice good">{t(isRedo ? "failed.earlierCounts" : "failed.rest")}</p>}
    </Screen>
  );
}
