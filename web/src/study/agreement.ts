/** What the participant agreed to in this browser, and telling the study of it. Uploads never depend on that. */

import type { Link } from "./link.js";
import { type Consent, type Options, postConsent } from "./server.js";
import { type Agreement, edit, type Enrolment, readEnrolment } from "./store.js";

/** `shown` is the form's text, if the participant was shown it. */
export function agree(before: Agreement | undefined, { consent: version }: Link, shown: string | null): Agreement {
  if (before?.version === version && (before.text !== null || shown === null)) return before;
  return { version, text: shown, agreed_at: new Date().toISOString().replace(/\.\d+/, ""), isTold: false };
}

/** The server's time of agreement comes first, as it may be from another phone. */
export function consentToRead({ agreement: own, study: { consent } }: Enrolment): Consent | undefined {
  if (own && own.version === consent?.version) return { ...consent, agreed_at: consent.agreed_at ?? own.agreed_at };
  return own ? { version: own.version, text: own.text, agreed_at: own.agreed_at } : (consent ?? undefined);
}

/** Without an answer, the next upload tries again. */
export async function tellAgreement(participant: string, options: Options): Promise<void> {
  const { agreement, link, study } = await readEnrolment(participant);
  if (!agreement || agreement.isTold || !study.consent || !(await postConsent(link, agreement, options))) return;
  await edit(participant, (enrolment) => {
    const isSame = enrolment.agreement?.version === agreement.version && enrolment.agreement.text === agreement.text;
    return isSame ? { enrolment: { ...enrolment, agreement: { ...agreement, isTold: true } } } : {};
  });
}
