/** From the link to consent. Nothing about the participant is stored until they agree. */

import { useEffect, useState } from "preact/hooks";
import { checkRuntime, Device, isFinished, isUnsealed, type Link, type Study } from "privsdk";

import { followsChange } from "../address.js";
import { isAndroid, isInstalled, isSafari, storeForOffline } from "../browser.js";
import type { Visitor } from "../opening.js";
import { Button, Points, Screen, Text, Waiting } from "../parts.js";
import { noteLeft } from "../people.js";
import { useSteps } from "../steps.js";
import { tasksOf } from "../tasks.js";
import { t } from "../text.js";
import { AndroidApp, HomeScreen } from "./elsewhere.js";
import { Delete, Leave, type WaysToLeave } from "./leave.js";
import { WhatLeaves, WhatStays } from "./privacy.js";
import { Commitment, Form } from "./terms.js";

interface Props {
  link: Link;
  study: Study;
  visitor: Visitor;
  joined: (device: Device) => Promise<void>;
  ways: WaysToLeave;
  fail: (error: unknown) => void;
}

export function Invitation(props: Props) {
  const { link, study } = props;
  if (study.closed || isFinished(study)) return <Ended {...props} />;
  if (link.epsilon) return <AndroidApp link={link} title="android.needsTitle" text="android.ledger" />;
  if (study.listening && !tasksOf(link, study).length) {
    return <AndroidApp link={link} title="android.needsTitle" text="android.listening" />;
  }
  return <Steps {...props} />;
}

function Ended({ study, visitor, ways }: Props) {
  const { step, go, back } = useSteps<"welcome" | "leave">("welcome");
  if (step === "leave") return <Delete ways={ways} back={back} />;
  const ending = study.stopped ? "stopped" : isFinished(study) ? "finished" : "closed";
  const actions = (visitor !== "new" || study.stopped) && <Button label="leave.delete" onClick={() => go("leave")} />;
  return (
    <Screen title={t(`problem.${ending}.title`)} mark="done" actions={actions}>
      <Text of={`problem.${ending}.text`} />
    </Screen>
  );
}

type Step =
  "welcome" | "android" | "partly" | "install" | "stays" | "leaves" | "terms" | "consent" | "declined" | "leave";

function Steps({ link, study, visitor, joined, ways, fail }: Props) {
  const { step, go, ...history } = useSteps<Step>("welcome");
  const [isChecked, setChecked] = useState(false);
  const [isJoining, setJoining] = useState(false);
  // Prepare while the participant reads the first screen.
  useEffect(() => {
    storeForOffline()
      .then(checkRuntime)
      .then((isRight) => (isRight ? setChecked(true) : fail("miscalculates")), fail);
  }, []);

  // In Safari, installing comes first: its icon would not see what was saved before.
  const afterLimits = isSafari && !isInstalled && visitor !== "asked again" ? "install" : "stays";
  const forward = (to: Step) => <Button kind="primary" label="button.continue" onClick={() => go(to)} />;
  const back = <Button label="button.back" onClick={history.back} />;
  const numbered = (number: number) => t("app.step", { step: number, steps: 4 });
  const join = async () => {
    setJoining(true);
    const device = await Device.join(link, { shownForm: study.consent?.text });
    noteLeft(false);
    // A request that the browser keep the storage. It may say no.
    if ("storage" in navigator) void navigator.storage.persist().catch(() => false);
    await history.unwind();
    await device.prepare();
    await joined(device);
  };

  if (isJoining) return <Waiting title="app.preparing" text="app.preparingText" />;
  switch (step) {
    case "welcome":
      return (
        <Screen
          title={t(
            ({ new: "welcome.title", forgotten: "welcome.againTitle", "asked again": "welcome.changedTitle" } as const)[
              visitor
            ],
          )}
          actions={
            <>
              {forward(study.listening ? "partly" : afterLimits)}
              {isAndroid && !study.listening && <Button label="android.title" onClick={() => go("android")} />}
            </>
          }
        >
          {visitor === "forgotten" && <p class="notice">{t("welcome.onlyHere")}</p>}
          {visitor === "new" && <p class="lead">{t("welcome.invited", { name: study.name })}</p>}
          <Text
            of={
              ({ new: "welcome.text", forgotten: "welcome.again", "asked again": "welcome.changed" } as const)[visitor]
            }
          />
          {visitor === "forgotten" && followsChange(link) && <Text of="welcome.againBaseline" />}
        </Screen>
      );
    case "android":
      return <AndroidApp link={link} title="android.title" text="android.choice" actions={back} />;
    case "partly": {
      const stay = (
        <Button kind={isAndroid ? undefined : "primary"} label="android.stay" onClick={() => go(afterLimits)} />
      );
      return <AndroidApp link={link} title="android.partlyTitle" text="android.partly" actions={stay} />;
    }
    case "install":
      return <HomeScreen hasJoined={false} done={() => go("stays")} />;
    case "stays":
      return (
        <Screen above={numbered(1)} title={t("stays.title")} actions={[forward("leaves"), back]}>
          <WhatStays link={link} study={study} />
        </Screen>
      );
    case "leaves":
      return (
        <Screen above={numbered(2)} title={t("leaves.title")} actions={[forward("terms"), back]}>
          <WhatLeaves link={link} study={study} />
        </Screen>
      );
    case "terms":
      return (
        <Screen above={numbered(3)} title={t("terms.title")} actions={[forward("consent"), back]}>
          <Commitment link={link} study={study} />
        </Screen>
      );
    case "consent":
      if (!isChecked) return <Waiting title="app.preparing" text="app.preparingText" />;
      return (
        <Screen
          above={numbered(4)}
          title={t("consent.title")}
          actions={
            <>
              <Button label="consent.no" onClick={() => go("declined")} />
              <Button kind="primary" confirms label="consent.yes" onClick={() => void join().catch(fail)} />
              {back}
            </>
          }
        >
          {isUnsealed(link, study) && <p class="notice">{t("leaves.unsealed")}</p>}
          {study.consent?.text && <Form text={study.consent.text} />}
          <Points items={[t("consent.form", { version: link.consent }), t("consent.leave"), t("consent.care")]} />
        </Screen>
      );
    case "declined":
      return visitor === "new" ? (
        <Screen title={t("consent.declinedTitle")} actions={back}>
          <Text of="consent.declined" />
        </Screen>
      ) : (
        <Screen
          title={t("consent.declinedRenewalTitle")}
          actions={[back, <Button key="leave" label="leave.menu" onClick={() => go("leave")} />]}
        >
          <Text of="consent.declinedRenewal" />
        </Screen>
      );
    case "leave":
      return <Leave ways={ways} back={history.back} />;
  }
}
