/** The queue against a server that misbehaves. */

import { expect, test, vi } from "vitest";

import { gateway } from "../../example/gateway.js";
import { describeStudy, Device } from "../../src/index.js";
import { LINK, record, refusal, type Reply, server, states, TASK, useFakeStudy, withQueue } from "./fake-study.js";

useFakeStudy();

test.each<[string, Reply, string]>([
  ["a Wi-Fi login page", () => new Response("<html>"), "unavailable"],
  ["a receipt for fewer", () => Response.json({ stored: 1, duplicates: 0 }), "unavailable"],
  ["a proxy's 502", () => new Response("<html>", { status: 502 }), "unavailable"],
  ["a proxy's 410", () => new Response("<html>", { status: 410 }), "refused"],
  ["a 422 that lists no record", refusal(422, "rejected_records", { rejected: [{ index: 9 }] }), "refused"],
  ["a revoked token", refusal(401, "invalid_token"), "revoked"],
  ["a closed study", refusal(403, "closed"), "closed"],
])("%s loses nothing", async (_, reply, reason) => {
  const device = await withQueue(2);
  server.replies = [reply];
  await expect(device.upload()).rejects.toMatchObject({ reason });
  expect(await states(device)).toEqual(["waiting", "waiting"]);
  await device.upload();
  expect(server.stored.map(({ order }) => order)).toEqual([0, 1]);
});

test("refused and oversized records are set aside, and the rest go", async () => {
  const device = await withQueue(4);
  const tooLarge = refusal(413, "too_large");
  server.replies = [refusal(422, "rejected_records", { rejected: [{ index: 2 }] }), tooLarge, tooLarge];
  await device.upload();
  expect(await states(device)).toEqual(["refused", "sent", "refused", "sent"]);
});

test("Retry-After is kept to, across reloads", async () => {
  await withQueue(1);
  server.replies = [() => new Response("", { status: 429, headers: { "Retry-After": "60" } })];
  const upload = async () => (await Device.list())[0]!.upload();
  await expect(upload()).rejects.toMatchObject({ retrySeconds: 60 });
  vi.advanceTimersByTime(59_000);
  await expect(upload()).rejects.toMatchObject({ retrySeconds: 1 });
  vi.advanceTimersByTime(1000);
  await upload();
  expect(server.stored).toHaveLength(1);
});

test("a long queue goes whole, and only the last hundred are remembered", async () => {
  const device = await withQueue(105);
  await device.miss(TASK, "no permission");
  await device.upload();
  expect([server.stored.length, (await states(device)).length, server.lastState]).toEqual([106, 100, "no permission"]);
});

test("every request goes through the app's transport, and the manual's gateway renews its token", async () => {
  const direct = fetch;
  const seen: (string | null)[] = [];
  vi.stubGlobal("fetch", (address: string, request: RequestInit) => {
    seen.push(new Headers(request.headers).get("App-Token"));
    return seen.at(-1) === "fresh" ? direct(address, request) : new Response("Sign in", { status: 401 });
  });
  const options = { transport: gateway(LINK.server, async (renew) => (renew ? "fresh" : "stale")) };
  await record(await Device.join(LINK, options));
  const [device] = await Device.list(options);
  expect(await device!.renew({ ...LINK, token: "u".repeat(43) })).toBe("renewed");
  await device!.upload();
  expect(server.stored).toHaveLength(1);
  await Device.withdraw(LINK, options);
  await Device.withdraw(LINK, options);
  expect(new Set(seen)).toEqual(new Set(["stale", "fresh"]));

  await expect(describeStudy({ ...LINK, server: "https://other.example.org" }, options)).rejects.toThrow("401");
  expect(seen.at(-1)).toBeNull();
});
