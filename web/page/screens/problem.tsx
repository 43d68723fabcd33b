import { useEffect, useState } from "preact/hooks";
import { StudyError } from "privsdk";

import { pageAddress } from "../address.js";
import { Button, Screen, Text } from "../parts.js";
import { listPeople, noteLeft } from "../people.js";
import { type Key, t } from "../text.js";

type Named<Each = Key> = Each extends `problem.${infer Name}.title` ? Name : never;

const OF_STUDY: Record<StudyError["reason"], Named> = {
  "broken link": "broken",
  newer: "newer",
  "needs ledger": "unsupported",
  revoked: "revoked",
  replaced: "replaced",
  withdrawn: "withdrawn",
  stopped: "stopped",
  untold: "untold",
  closed: "closed",
  finished: "finished",
  unavailable: "offline",
  refused: "unexpected",
  "queue full": "full",
  forgotten: "forgotten",
};
const OF_BROWSER: Record<string, Named> = { QuotaExceededError: "full", SecurityError: "unsupported" };
const ENDINGS: Named[] = ["withdrawn", "stopped", "closed", "finished"];
const FINAL: Named[] = [
  "broken",
  "revoked",
  "replaced",
  "unsupported",
  "miscalculates",
  "withdrawingRevoked",
  "untold",
  ...ENDINGS,
];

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
    if (name !== "broken" && name !== "withdrawn") return;
    // Listing also deletes the name of whoever has left.
    void listPeople().then((people) => {
      setHasSaved(people.length > 0);
      if (name === "withdrawn") noteLeft(!people.length);
    });
  }, [name]);
  const retry = name === "otherTab" ? "problem.otherTab.button" : "button.retry";
  return (
    <Screen
      title={t(`problem.${name}.title`)}
      mark={ENDINGS.includes(name) ? "done" : "warning"}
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
