/** Other links of someone who has joined. */

import { StudyError } from "./errors.js";
import type { Link } from "./link.js";
import type { Options, Study } from "./server.js";
import { describeForDevice } from "./stages.js";
import { edit, erase } from "./store.js";

const MAX_NEW_LINKS = 5;

/** What became of a link that was opened for someone who has joined. With "waiting", the server has not answered. */
export type Renewal = "current" | "renewed" | "waiting" | "needs consent" | "outdated";

export function requireSameStudy(joined: Link, link: Link): void {
  if ((["server", "study", "participant", "hash", "level"] as const).some((name) => joined[name] !== link[name])) {
    throw new StudyError("broken link", "the link contradicts the one that joined; ask the study for a new one");
  }
}

/** Return whether it is another than the one in use. */
export async function keepLink(participant: string, link: Link): Promise<boolean> {
  let isNew = false;
  await edit(participant, (enrolment) => {
    requireSameStudy(enrolment.link, link);
    isNew = link.token !== enrolment.link.token;
    if (!isNew || enrolment.newLinks.some((each) => each.link.token === link.token)) return {};
    const newLinks = [{ link, needsConsent: false }, ...enrolment.newLinks].slice(0, MAX_NEW_LINKS);
    return { enrolment: { ...enrolment, newLinks } };
  });
  return isNew;
}

/** An old bookmark must not replace a newer link, so a link counts only if the server accepts it. */
export async function tryLink(participant: string, link: Link, options: Options): Promise<Renewal> {
  let study: Study;
  try {
    study = await describeForDevice(link, options);
  } catch (error) {
    const { reason } = error as StudyError;
    if (reason === "withdrawn") {
      await erase(participant, () => null);
      throw error;
    }
    if (reason !== "revoked" && reason !== "replaced") return "waiting";
    await edit(participant, (enrolment) => ({
      enrolment: { ...enrolment, newLinks: enrolment.newLinks.filter((each) => each.link.token !== link.token) },
    }));
    return "outdated";
  }
  let needsConsent = false;
  await edit(participant, (enrolment) => {
    // Leaving needs no consent.
    const asksMore = link.consent !== enrolment.link.consent || link.endpoints !== enrolment.link.endpoints;
    needsConsent = asksMore && !enrolment.isWithdrawing && !enrolment.stop && !study.stopped;
    const stop = enrolment.stop === "untold" ? "pending" : enrolment.stop;
    const links = needsConsent ? { newLinks: [{ link, needsConsent }] } : { link, newLinks: [], notBefore: 0 };
    return { enrolment: { ...enrolment, study, stop, ...links } };
  });
  return needsConsent ? "needs consent" : "renewed";
}
