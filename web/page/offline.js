// The service worker. The build puts FILES and VERSION in front of it. It stores the page, and never a record.
/* global self, caches, fetch, URL, FILES, VERSION */

const PREFIX = `privsdk ${self.registration.scope} `;
const CACHE = PREFIX + VERSION;
const ADDRESSES = FILES.map((file) => new URL(file, self.registration.scope).href);

self.addEventListener("install", (event) => {
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(ADDRESSES)));
});

self.addEventListener("message", () => self.skipWaiting());

self.addEventListener("activate", (event) => {
  const dropOlder = async () => {
    const older = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
    await Promise.all(older.map((name) => caches.delete(name)));
    await self.clients.claim();
  };
  event.waitUntil(dropOlder());
});

self.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const address = origin + pathname;
  if (event.request.method !== "GET" || !ADDRESSES.includes(address)) return;
  const stored = caches.match(address, { cacheName: CACHE, ignoreVary: true });
  event.respondWith(stored.then((response) => response ?? fetch(event.request)));
});
