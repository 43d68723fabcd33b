/** Installing, working offline, and being open in one tab. */

import { pageAddress } from "./address.js";

interface InstallPrompt extends Event {
  prompt(): Promise<unknown>;
}

/** Only Safari has `standalone`. Its home-screen app does not share its storage. */
export const isSafari = "standalone" in navigator;
const isSafariApp = (navigator as { standalone?: boolean }).standalone === true;
export const isInstalled = isSafariApp || matchMedia("(display-mode: standalone)").matches;
export const isAndroid = navigator.userAgent.includes("Android");

const [, major = 0, minor = 0] = /OS (\d+)_(\d+)/.exec(navigator.userAgent) ?? [];
/** Before iOS 18.4, a home-screen app is granted a wake lock, and the screen locks all the same. */
export const mayLockItself = !("wakeLock" in navigator) || (isSafariApp && 100 * Number(major) + Number(minor) < 1804);

let installPrompt: InstallPrompt | undefined;

export function offerInstallation(): void {
  // Without a manifest, Safari's icon opens the present address, and so takes the link into its own storage.
  if (isSafari) return;
  document.head.append(Object.assign(document.createElement("link"), { rel: "manifest", href: "join/manifest.json" }));
  addEventListener("beforeinstallprompt", (event) => {
    event.preventDefault();
    installPrompt = event as InstallPrompt;
  });
}

/** The browser's own dialog, which can be shown once. */
export function installer(): (() => Promise<unknown>) | undefined {
  const offered = installPrompt;
  return offered && (() => offered.prompt().finally(() => (installPrompt = undefined)));
}

export function isSupported(): boolean {
  // The smallest module that has a vector of 128 bits in a function's type. ONNX Runtime needs them.
  const vectors = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 1, 123, 0);
  const needed = ["AudioWorkletNode", "indexedDB", "WebAssembly"];
  return needed.every((name) => name in window) && "locks" in navigator && WebAssembly.validate(vectors);
}

let cached: Promise<void> | undefined;

/** Settles once the page is stored for use offline, or cannot be. It then works online all the same. */
export function storeForOffline(): Promise<void> {
  return (cached ??= (async () => {
    const { active, installing } = await navigator.serviceWorker.register("join/offline.js", { scope: pageAddress });
    while (!active && installing && !["activated", "redundant"].includes(installing.state)) {
      await new Promise((resolve) => installing.addEventListener("statechange", resolve, { once: true }));
    }
  })().catch(() => undefined));
}

/** A newer page that was fetched in the background takes over at the next start, and never during a task. */
export async function applyUpdate(): Promise<void> {
  if (!("serviceWorker" in navigator) || !navigator.serviceWorker.controller) return;
  const waiting = (await navigator.serviceWorker.getRegistration())?.waiting;
  if (!waiting) return;
  navigator.serviceWorker.addEventListener("controllerchange", () => location.reload());
  waiting.postMessage("take over");
  await new Promise((resolve) => setTimeout(resolve, 3000));
}

/** People open their link again each day, so the newest tab wins. This settles when a newer one has. */
export function untilAnotherTab(): Promise<unknown> {
  return navigator.locks.request("privsdk page", { steal: true }, () => new Promise(() => undefined)).catch(() => null);
}
