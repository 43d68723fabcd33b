/** What to show first, from the address, the storage and the server. */

import { describeStudy, type Device, type Link, type Study } from "privsdk";

import { isMarkedJoined, linkInAddress } from "./address.js";
import { listPeople } from "./people.js";

export type Visitor = "new" | "forgotten" | "asked again";
export type Arrival = "joined" | "renewed" | "returned";

export type Opening =
  | { screen: "choice"; links: Link[] }
  | { screen: "invitation"; link: Link; study: Study; visitor: Visitor }
  | { screen: "study"; device: Device; arrival: Arrival; others: Link[] };

export async function open(): Promise<Opening> {
  const link = linkInAddress();
  const people = await listPeople();
  if (!link) {
    if (people.length === 1) return enter(people[0]!.device, "returned");
    return { screen: "choice", links: people.map((person) => person.link) };
  }
  const device = people.find((person) => person.link.participant === link.participant)?.device;
  if (device) return enter(device, (await device.renew(link)) === "renewed" ? "renewed" : "returned");
  const study = await describeStudy(link);
  return { screen: "invitation", link, study, visitor: study.started || isMarkedJoined() ? "forgotten" : "new" };
}

export async function enter(device: Device, arrival: Arrival): Promise<Opening> {
  const links = (await listPeople()).map(({ link }) => link);
  return { screen: "study", device, arrival, others: links.filter((link) => link.participant !== device.participant) };
}
