/** Who uses this browser. It knows what they asked to be called, which is never sent, and whether someone has left. */

import { Device, type Link } from "privsdk";

import { pageAddress } from "./address.js";

const NAME = "privsdk name ";
const LEFT = `privsdk left ${pageAddress}`;

export interface Person {
  device: Device;
  link: Link;
}

/** Those who joined through this page. Another server may share its origin. */
export async function listPeople(): Promise<Person[]> {
  const devices = await Device.list();
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(NAME))) {
    if (!devices.some(({ participant }) => key === NAME + participant)) localStorage.removeItem(key);
  }
  const people = await Promise.all(devices.map(async (device) => ({ device, link: (await device.status()).link })));
  return people.filter(({ link }) => `${link.server}/join` === pageAddress);
}

export function nameOf({ participant }: Link): string | undefined {
  return localStorage.getItem(NAME + participant) ?? undefined;
}

export function setName({ participant }: Link, name: string): void {
  localStorage.setItem(NAME + participant, name);
}

export function noteLeft(hasLeft: boolean): void {
  if (hasLeft) localStorage.setItem(LEFT, "1");
  else localStorage.removeItem(LEFT);
}

export function someoneLeft(): boolean {
  return localStorage.getItem(LEFT) !== null;
}
