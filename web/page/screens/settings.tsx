/** The screens behind "Settings and help". */

import { useState } from "preact/hooks";
import type { Status } from "privsdk";

import { pageAddress } from "../address.js";
import { isInstalled, isSafari } from "../browser.js";
import { calendarFile } from "../calendar.js";
import { Button, Points, Screen, Text } from "../parts.js";
import { nextDays, titleOf } from "../tasks.js";
import { dayName, t } from "../text.js";
import { WhatLeaves, WhatStays } from "./privacy.js";

interface Props {
  status: Status;
  back: () => void;
}

export function Sent({ status: { entries, study }, back }: Props) {
  return (
    <Screen title={t("sent.title")} isDocked actions={<Button label="button.back" onClick={back} />}>
      <Text of={entries.length ? "sent.text" : "sent.none"} />
      <ul class="cards">
        {entries.map(({ day, task, content, state }, at) => (
          <li key={at}>
            <h2>{titleOf(task, study)}</h2>
            <p class="quiet">{dayName(day)}</p>
            <p>{t(`sent.${content}`)}</p>
            <p class={`state ${state}`}>{t(`sent.state.${state}`)}</p>
          </li>
        ))}
      </ul>
    </Screen>
  );
}

export function Privacy({ status: { link, study }, back }: Props) {
  return (
    <Screen title={t("privacy.title")} actions={<Button label="button.back" onClick={back} />}>
      <h2>{t("stays.title")}</h2>
      <WhatStays link={link} study={study} />
      <h2>{t("leaves.title")}</h2>
      <WhatLeaves link={link} study={study} />
      <Points items={[t("consent.care")]} />
    </Screen>
  );
}

export function Reminders({ status, back }: Props) {
  const [time, setTime] = useState("10:00");
  const save = (event: Event) => {
    event.preventDefault();
    const file = calendarFile({
      firstDays: nextDays(status),
      lastDay: status.study.last_day,
      time,
      title: t("reminders.event"),
      // An address would open Safari, which does not see what its home-screen app has saved.
      text: t("reminders.eventText") + (isSafari && isInstalled ? "" : `\n${pageAddress}`),
      id: `privsdk-${status.link.participant.slice(0, 8)}`,
    });
    const href = URL.createObjectURL(new Blob([file], { type: "text/calendar" }));
    Object.assign(document.createElement("a"), { href, download: "reminders.ics" }).click();
  };
  return (
    <Screen title={t("reminders.title")} actions={<Button label="button.back" onClick={back} />}>
      <Text of="reminders.text" />
      <form onSubmit={save}>
        <label for="time">{t("reminders.time")}</label>
        <input id="time" type="time" required value={time} onInput={(event) => setTime(event.currentTarget.value)} />
        <button class="primary">{t("reminders.button")}</button>
      </form>
    </Screen>
  );
}
