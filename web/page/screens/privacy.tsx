import { isUnsealed, type Link, type Study } from "privsdk";

import { followsChange } from "../address.js";
import { Points } from "../parts.js";
import { t } from "../text.js";

export function WhatStays({ link, study }: { link: Link; study: Study }) {
  const baseline = link.level === "change" && t("stays.baseline", { count: study.baseline_sessions });
  return <Points items={[t("stays.audio"), baseline, t("stays.microphone")]} />;
}

export function WhatLeaves({ link, study }: { link: Link; study: Study }) {
  const content = !followsChange(link) ? "vectors" : link.level === "change" ? "change" : "measures";
  return (
    <>
      {isUnsealed(link, study) && <p class="notice">{t("leaves.unsealed")}</p>}
      <Points items={[t(`leaves.${content}`), t("leaves.about"), t("leaves.network")]} />
    </>
  );
}
