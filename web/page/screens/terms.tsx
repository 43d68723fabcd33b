/** What a participant agrees to: how often and for how long they record, and the study's own form. */

import type { Consent, Link, Study } from "privsdk";

import { Button, Points, Screen } from "../parts.js";
import { tasksOf, titleOf } from "../tasks.js";
import { counted, fullDate, t } from "../text.js";

export function Commitment({ link, study }: { link: Link; study: Study }) {
  const tasks = tasksOf(link, study).map(({ name, every_days: days, seconds }) =>
    counted("terms.task", days, { task: titleOf(name, study), seconds }),
  );
  const length = study.days ? counted("terms.days", study.days) : t("terms.noEnd");
  return (
    <Points
      items={[
        ...tasks,
        study.last_day ? t("terms.until", { day: fullDate(study.last_day) }) : length,
        Boolean(study.delete_on) && t("terms.deletedOn", { day: fullDate(study.delete_on!) }),
      ]}
    />
  );
}

export function Form({ text }: { text: string }) {
  return (
    <div class="form" dir="auto">
      {text.split(/\n\s*\n/).map((paragraph, at) => (
        <p key={at}>{paragraph}</p>
      ))}
    </div>
  );
}

interface Props {
  link: Link;
  study: Study;
  consent: Consent | undefined;
  back: () => void;
}

export function Agreed({ link, study, consent, back }: Props) {
  const version = consent?.version ?? link.consent;
  const day = consent?.agreed_at && fullDate(consent.agreed_at);
  return (
    <Screen title={t("agreed.title")} isDocked actions={<Button label="button.back" onClick={back} />}>
      <p>{day ? t("agreed.on", { version, day }) : t("agreed.version", { version })}</p>
      {consent?.text ? <Form text={consent.text} /> : <p>{t("agreed.elsewhere")}</p>}
      <h2>{t("terms.title")}</h2>
      <Commitment link={link} study={study} />
    </Screen>
  );
}
