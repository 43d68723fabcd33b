/** One contact with the study: whatever the device has to tell it, and its description in return. */

import { tellAgreement } from "./agreement.js";
import { StudyError } from "./errors.js";
import { tryLink } from "./new-links.js";
import { sendQueue } from "./queue.js";
import { type Options, postStop, postWithdrawal } from "./server.js";
import { describeForDevice } from "./stages.js";
import { edit, erase, locked, readEnrolment, stopHere } from "./store.js";

const DAY_MILLISECONDS = 86_400_000;

export function upload(participant: string, options: Options): Promise<void> {
  return locked(participant, "network", async () => {
    for (const { link } of (await readEnrolment(participant)).newLinks) {
      if ((await tryLink(participant, link, options)) !== "outdated") break;
    }
    const { link, isWithdrawing, notBefore, stop } = await readEnrolment(participant);
    if (isWithdrawing) {
      await postWithdrawal(link, options);
      await erase(participant, () => null);
      throw new StudyError("withdrawn", "the withdrawal is now complete, and nothing more is sent");
    }
    // A pause longer than any Retry-After means that the clock was set back, so ignore it.
    const wait = notBefore - Date.now();
    if (wait > 0 && wait <= DAY_MILLISECONDS) {
      throw new StudyError("unavailable", `${link.server}: asks for a pause; try again later`, wait / 1000);
    }
    try {
      if (!stop) await send(participant, options);
      if (stop === "pending") await tellOfStop(participant, options);
    } catch (error) {
      if (!(error instanceof StudyError)) throw error;
      if (error.reason === "stopped") return stopHere(participant, "told");
      if (error.reason === "withdrawn") await erase(participant, () => null);
      if (error.retrySeconds) {
        const until = Date.now() + 1000 * error.retrySeconds;
        await edit(participant, (enrolment) => ({ enrolment: { ...enrolment, notBefore: until } }));
      }
      throw error;
    }
  });
}

async function send(participant: string, options: Options): Promise<void> {
  const { link, state } = await readEnrolment(participant);
  const study = await describeForDevice(link, options);
  await edit(participant, (enrolment) => ({ enrolment: { ...enrolment, study } }));
  if (study.stopped) return stopHere(participant, "told");
  await tellAgreement(participant, options);
  await sendQueue(participant, link, state, options);
}

async function tellOfStop(participant: string, options: Options): Promise<void> {
  await tellAgreement(participant, options);
  try {
    await postStop((await readEnrolment(participant)).link, options);
    await stopHere(participant, "told");
  } catch (error) {
    if ((error as StudyError).reason === "untold") await stopHere(participant, "untold");
    throw error;
  }
}
