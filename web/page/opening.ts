/** What to show first, from the address, the storage and the server. */

import { describeStudy, Device, type Link, type Study } from "privsdk";

import { isMarkedJoined, linkInAddress } from "./address.js";

export type Visitor = "new" | "forgotten" | "asked again";

export type Opening =
  | { screen: "choice"; links: Link[] }
  | { screen: "invitation"; link: Link; study: Study; visitor: Visitor }
  | { screen: "study"; device: Device };

export async function open(): Promise<Opening> {
  const link = linkInAddress();
  const devices = await Device.list();
  const joined = await Promise.all(devices.map(async (device) => ({ device, ...(await device.status()) })));
  const own = joined.filter((each) => `${each.link.server}/join` === location.origin + location.pathname);
  if (!link) {
    if (own.length === 1) return { screen: "study", device: own[0]!.device };
    return { screen: "choice", links: own.map((each) => each.link) };
  }
  const known = own.find(({ device }) => device.participant === link.participant);
  if (!known) {
    const study = await describeStudy(link);
    return { screen: "invitation", link, study, visitor: study.started || isMarkedJoined() ? "forgotten" : "new" };
  }
  // An old bookmark must not replace a newer link, so another token counts only if the server accepts it.
  const study = known.link.token !== link.token && (await describeStudy(link).catch(() => undefined));
  if (!study) return { screen: "study", device: known.device };
  if (link.consent !== known.link.consent && !known.isWithdrawing) {
    return { screen: "invitation", link, study, visitor: "asked again" };
  }
  return { screen: "study", device: await Device.join(link) };
}
