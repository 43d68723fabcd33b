import type { Status, Task } from "privsdk";

import { followsChange, pageAddress } from "../address.js";
import { Button, Mark, Screen, Text } from "../parts.js";
import type { Sending } from "../sending.js";
import { isStillAsked, tasksOf, titleOf, TRIES_BEFORE_REST, wasUnfinished } from "../tasks.js";
import { counted, dayName, t } from "../text.js";

interface Props extends Pick<Sending, "isSending" | "obstacle"> {
  status: Status;
  isRenewed: boolean;
  isShared: boolean;
  start: (task: Task) => void;
  more: () => void;
}

/** It shows what is due, and how far the baseline is. It never shows a result. */
export function Today({ status, isSending, obstacle, isRenewed, isShared, start, more }: Props) {
  const { link, study, entries } = status;
  const waiting = entries.filter(({ state }) => state === "waiting");
  const isBlocked = obstacle && obstacle !== "unavailable";
  const isHeld = waiting.length > 0 && !isBlocked && (!isSending || Boolean(obstacle));
  const actions = (
    <>
      {isShared && <Button label="home.someoneElse" onClick={() => location.assign(pageAddress)} />}
      <Button label="home.more" onClick={more} />
    </>
  );
  const notices = (
    <div class="notices" role="status">
      {isBlocked && (
        <p class="notice">
          {t(obstacle === "revoked" || obstacle === "replaced" ? `home.${obstacle}` : "home.refused")}
        </p>
      )}
      {isHeld && <p class="notice">{counted("home.waiting", waiting.length)}</p>}
      {status.newLink && obstacle && <p class="notice">{t("home.linkKept")}</p>}
      {isRenewed && !isBlocked && <p class="notice good">{t("home.linkWorks")}</p>}
    </div>
  );
  const sending = !isBlocked && !isHeld && <p>{t(waiting.length ? "home.sending" : "home.allSent")}</p>;
  if (status.stop) {
    const ending = status.stop === "untold" ? "untold" : "stopped";
    return (
      <Screen title={t(`problem.${ending}.title`)} mark={status.stop === "told" ? "done" : "waiting"} actions={actions}>
        {status.stop === "pending" && <p class="notice">{t("home.stopping")}</p>}
        <Text of={`problem.${ending}.text`} />
      </Screen>
    );
  }
  if (status.isFinished || study.closed) {
    const ending = status.isFinished ? "finished" : "closed";
    return (
      <Screen title={t(`problem.${ending}.title`)} mark={waiting.length ? "waiting" : "done"} actions={actions}>
        {notices}
        <Text of={`problem.${ending}.text`} />
        {sending}
      </Screen>
    );
  }
  const tasks = tasksOf(link, study).map((task) => ({ task, ...status.of(task) }));
  const due = tasks.filter(({ isDue }) => isDue).sort((a, b) => a.failures - b.failures);
  return (
    <Screen title={t(due.length ? "home.title" : "home.doneTitle")} actions={actions}>
      {notices}
      {due.length > 0 && wasUnfinished() && <p class="notice">{t("home.interrupted")}</p>}
      {!tasks.length && <Text of="home.noTasks" />}
      <ul class="cards">
        {[...due, ...tasks.filter(({ isDue }) => !isDue)].map(
          ({ task, isDue, dueDay, filled, needed, canRedo, failures }, at) => (
            <li key={task.name}>
              {isDue ? (
                <button
                  type="button"
                  class={at || failures >= TRIES_BEFORE_REST ? undefined : "primary"}
                  onClick={() => start(task)}
                >
                  {t("home.start", { task: titleOf(task.name, study) })}
                </button>
              ) : (
                <>
                  <h2>
                    <Mark kind={waiting.some((entry) => entry.task === task.name) ? "waiting" : "done"} />
                    {titleOf(task.name, study)}
                  </h2>
                  <p>{isStillAsked(study, dueDay) ? t("home.next", { day: dayName(dueDay) }) : t("home.last")}</p>
                </>
              )}
              {isDue && failures >= TRIES_BEFORE_REST && <p>{t("home.tried")}</p>}
              {followsChange(link) && <BaselineProgress filled={filled} needed={needed} />}
              {canRedo && (
                <button
                  type="button"
                  aria-label={t("home.redoOf", { task: titleOf(task.name, study) })}
                  onClick={() => start(task)}
                >
                  {t("task.redo")}
                </button>
              )}
            </li>
          ),
        )}
      </ul>
      {sending}
    </Screen>
  );
}

function BaselineProgress({ filled, needed }: { filled: number; needed: number }) {
  if (filled >= needed) return <p class="quiet">{t("home.baselineReady")}</p>;
  return (
    <>
      <p class="quiet">{t("home.baseline", { filled, needed })}</p>
      <progress value={filled} max={needed} aria-hidden="true" />
    </>
  );
}
