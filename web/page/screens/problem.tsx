import { useEffect, useState } from "preact/hooks";
import { Device, StudyError } from "privsdk";

import { pageAddress } from "../address.js";
import { Button, Screen, Text } from "../parts.js";
import { type Key, t } from "../text.js";

type Named<Each = Key> = Each extends `problem.${infer Name}.title` ? Name : never;

const OF_STUDY: Record<StudyError["reason"], Named> = {
  "broken link": "broken",
  newer: "newer",
  "needs ledger": "unsupported",
  revoked: "revoked",
  withdrawn: "withdrawn",
  closed: "closed",
  unavailable: "offline",
  refused: "unexpected",
  "queue full": "full",
  forgotten: "forgotten",
};
const OF_BROWSER: Record<string, Named> = { QuotaExceededError: "full", SecurityError: "unsupported" };
const FINAL: Named[] = ["broken", "revoked", "withdrawn", "closed", "unsupported", "withdrawingRevoked"];

function nameOf(cause: unknown): Named {
  if (typeof cause === "string") return cause as Named;
  if (cause instanceof StudyError) return OF_STUDY[cause.reason];
  return OF_BROWSER[(cause as Error).name] ?? (navigator.onLine ? "unexpected" : "offline");
}

/** `cause` is an error, or the name of a problem in the strings. */
export function Problem({ cause }: { cause: unknown }) {
  const name = nameOf(cause);
  const [hasSaved, setHasSaved] = useState(false);
  useEffect(() => {
    if (name === "broken") void Device.list().then((devices) => setHasSaved(devices.length > 0));
  }, [name]);
  const retry = name === "otherTab" ? "problem.otherTab.button" : "button.retry";
  return (
    <Screen
      title={t(`problem.${name}.title`)}
      mark={name === "withdrawn" || name === "closed" ? "done" : "warning"}
      actions={
        <>
          {!FINAL.includes(name) && <Button kind="primary" label={retry} onClick={() => location.reload()} />}
          {hasSaved && <Button kind="primary" label="button.saved" onClick={() => location.replace(pageAddress)} />}
        </>
      }
    >
      <Text of={`problem.${name}.text`} />
      {name === "unexpected" && (
        <details>
          <summary>{t("problem.details")}</summary>
          <p lang="en">{String(cause)}</p>
        </details>
      )}
    </Screen>
  );
}
