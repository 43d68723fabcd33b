import type { Transport } from "privsdk";

export function gateway(origin: string, token: (renew: boolean) => Promise<string>): Transport {
  return async (address, request) => {
    // A link can name any server, and only yours may see the token.
    if (new URL(address).origin !== origin) return fetch(address, request);
    const send = async (renew: boolean) =>
      fetch(address, { ...request, headers: { ...request.headers, "App-Token": await token(renew) } });
    const response = await send(false);
    return response.status === 401 ? send(true) : response;
  };
}
