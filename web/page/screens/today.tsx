import type { Status, Task } from "privsdk";

import { followsChange } from "../address.js";
import { Button, Mark, Screen, Text } from "../parts.js";
import type { Sending } from "../sending.js";
import { tasksOf, titleOf, wasUnfinished } from "../tasks.js";
import { counted, dayName, t } from "../text.js";

interface Props extends Pick<Sending, "isSending" | "obstacle"> {
  status: Status;
  start: (task: Task) => void;
  more: () => void;
}

/** It shows what is due, and how far the baseline is. It never shows a result. */
export function Today({ status, isSending, obstacle, start, more }: Props) {
  const { link, study, entries } = status;
  const menu = <Button label="home.more" onClick={more} />;
  if (study.closed) {
    return (
      <Screen title={t("problem.closed.title")} mark="done" actions={menu}>
        <Text of="problem.closed.text" />
      </Screen>
    );
  }
  const tasks = tasksOf(link, study).map((task) => ({ task, ...status.of(task) }));
  const due = tasks.filter(({ isDue }) => isDue);
  const waiting = entries.filter(({ state }) => state === "waiting").length;
  const isBlocked = obstacle && obstacle !== "unavailable";
  return (
    <Screen title={t(due.length ? "home.title" : "home.doneTitle")} actions={menu}>
      {due.length > 0 && wasUnfinished() && <p class="notice">{t("home.interrupted")}</p>}
      {isBlocked && <p class="notice">{t(obstacle === "revoked" ? "home.revoked" : "home.refused")}</p>}
      {!tasks.length && <Text of="home.noTasks" />}
      <ul class="cards">
        {[...due, ...tasks.filter(({ isDue }) => !isDue)].map(({ task, isDue, dueDay, filled, needed }, at) => (
          <li key={task.name}>
            {isDue ? (
              <button type="button" class={at ? undefined : "primary"} onClick={() => start(task)}>
                {t("home.start", { task: titleOf(task.name) })}
              </button>
            ) : (
              <>
                <h2>
                  <Mark kind="done" />
                  {titleOf(task.name)}
                </h2>
                <p>{t("home.next", { day: dayName(dueDay) })}</p>
              </>
            )}
            {followsChange(link) && <BaselineProgress filled={filled} needed={needed} />}
          </li>
        ))}
      </ul>
      <p role="status">
        {!isBlocked &&
          (!waiting
            ? t("home.allSent")
            : isSending && !obstacle
              ? t("home.sending")
              : counted("home.waiting", waiting))}
      </p>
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
