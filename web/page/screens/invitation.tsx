/** From the link to consent. Nothing about the participant is stored until they agree. */

import { useEffect, useState } from "preact/hooks";
import { Device, type Link, type Study } from "privsdk";

import { followsChange } from "../address.js";
import { isAndroid, isInstalled, isSafari, storeForOffline } from "../browser.js";
import type { Visitor } from "../opening.js";
import { Button, Points, Screen, Text, Waiting } from "../parts.js";
import { tasksOf } from "../tasks.js";
import { t } from "../text.js";
import { AndroidApp, HomeScreen } from "./elsewhere.js";
import { WhatLeaves, WhatStays } from "./privacy.js";
import { Problem } from "./problem.js";

interface Props {
  link: Link;
  study: Study;
  visitor: Visitor;
  joined: (device: Device) => void;
  fail: (error: unknown) => void;
}

export function Invitation(props: Props) {
  const { link, study } = props;
  if (study.closed) return <Problem cause="closed" />;
  if (link.epsilon) return <AndroidApp link={link} title="android.needsTitle" text="android.ledger" />;
  if (study.listening && !tasksOf(link, study).length) {
    return <AndroidApp link={link} title="android.needsTitle" text="android.listening" />;
  }
  return <Steps {...props} />;
}

type Step = "welcome" | "android" | "partly" | "install" | "stays" | "leaves" | "consent" | "declined" | "joining";

function Steps({ link, study, visitor, joined, fail }: Props) {
  const [step, go] = useState<Step>("welcome");
  // While the participant reads.
  useEffect(() => void storeForOffline(), []);

  // In Safari, installing comes first: its icon would not see what was saved before.
  const afterLimits = isSafari && !isInstalled && visitor !== "asked again" ? "install" : "stays";
  const forward = (to: Step) => <Button kind="primary" label="button.continue" onClick={() => go(to)} />;
  const back = (to: Step) => <Button label="button.back" onClick={() => go(to)} />;
  const numbered = (number: number) => t("app.step", { step: number, steps: 3 });
  const join = async () => {
    go("joining");
    const device = await Device.join(link);
    // A request that the browser keep the storage. It may say no.
    if ("storage" in navigator) void navigator.storage.persist().catch(() => false);
    await storeForOffline();
    await device.prepare();
    joined(device);
  };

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
      return <AndroidApp link={link} title="android.title" text="android.choice" actions={back("welcome")} />;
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
        <Screen above={numbered(1)} title={t("stays.title")} actions={[forward("leaves"), back("welcome")]}>
          <WhatStays link={link} study={study} />
        </Screen>
      );
    case "leaves":
      return (
        <Screen above={numbered(2)} title={t("leaves.title")} actions={[forward("consent"), back("stays")]}>
          <WhatLeaves link={link} />
        </Screen>
      );
    case "consent":
      return (
        <Screen
          above={numbered(3)}
          title={t("consent.title")}
          actions={
            <>
              <Button kind="primary" label="consent.yes" onClick={() => void join().catch(fail)} />
              <Button label="consent.no" onClick={() => go("declined")} />
              {back("leaves")}
            </>
          }
        >
          <Points items={[t("consent.form", { version: link.consent }), t("consent.leave"), t("consent.care")]} />
        </Screen>
      );
    case "declined":
      return (
        <Screen
          title={t(visitor === "new" ? "consent.declinedTitle" : "consent.declinedRenewalTitle")}
          actions={back("consent")}
        >
          <Text of="consent.declined" />
        </Screen>
      );
    case "joining":
      return <Waiting title="app.preparing" text="app.preparingText" />;
  }
}
