/** The two ways to leave. Neither needs consent. */

import { Button, Screen, Text } from "../parts.js";
import { t } from "../text.js";

export interface WaysToLeave {
  /** The study keeps what it has. */
  stop: () => void;
  withdraw: () => void;
}

export function Leave({ ways, back }: { ways: WaysToLeave; back: () => void }) {
  return (
    <Screen
      title={t("leave.title")}
      actions={
        <>
          <Button kind="primary" label="leave.no" onClick={back} />
          <Button confirms label="leave.stop" onClick={ways.stop} />
          <Button kind="danger" confirms label="leave.withdraw" onClick={ways.withdraw} />
        </>
      }
    >
      <Text of="leave.ways" />
    </Screen>
  );
}

/** For someone who records no more. */
export function Delete({ ways, back }: { ways: WaysToLeave; back: () => void }) {
  return (
    <Screen
      title={t("delete.title")}
      actions={
        <>
          <Button kind="primary" label="delete.no" onClick={back} />
          <Button kind="danger" confirms label="delete.yes" onClick={ways.withdraw} />
        </>
      }
    >
      <Text of="leave.text" />
    </Screen>
  );
}
