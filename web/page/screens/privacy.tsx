import { endpointsOf, isUnsealed, type Link, type Study } from "privsdk";

import { followsChange } from "../address.js";
import { Points } from "../parts.js";
import { titleOf } from "../tasks.js";
import { listed, t } from "../text.js";

export function WhatStays({ link, study }: { link: Link; study: Study }) {
  const baseline = link.level === "change" && t("stays.baseline", { count: study.baseline_sessions });
  return <Points items={[t("stays.audio"), baseline, t("stays.microphone")]} />;
}

export function WhatLeaves({ link, study }: { link: Link; study: Study }) {
  const content = !followsChange(link) ? "vectors" : link.level === "change" ? "change" : "measures";
  // A browser does no listening, and so sends no endpoint of it.
  const endpoints = endpointsOf(link)
    .filter(({ task }) => task)
    .map(({ measure, task }) =>
      t("leaves.endpoint", { measure: study.measures?.titles[measure] ?? measure, task: titleOf(task, study) }),
    );
  const inUnits = endpoints.length > 0 && t("leaves.endpoints", { endpoints: listed(endpoints) });
  return (
    <>
      {isUnsealed(link, study) && <p class="notice">{t("leaves.unsealed")}</p>}
      <Points items={[t(`leaves.${content}`), inUnits, t("leaves.about"), t("leaves.network")]} />
    </>
  );
}
