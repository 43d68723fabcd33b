/** The two other places to take part: the Android app, and the home screen. */

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Link } from "privsdk";

import { formatLink } from "../address.js";
import { installer, isAndroid, isSafari } from "../browser.js";
import { Button, Screen, Text } from "../parts.js";
import { type Key, t } from "../text.js";

/** What the server's operator has said of the app. */
interface App {
  package?: string | null;
  url?: string | null;
}

interface AndroidProps {
  link: Link;
  title: Key;
  text: Key;
  actions?: ComponentChildren;
}

export function AndroidApp({ link, title, text, actions }: AndroidProps) {
  const [app, setApp] = useState<App>();
  const [note, setNote] = useState<Key>();
  useEffect(() => {
    const asked = fetch("join/app.json").then((response) => response.json() as Promise<App>);
    asked.then(setApp, () => setApp({}));
  }, []);
  const copy = () =>
    void navigator.clipboard.writeText(formatLink(link)).then(
      () => setNote("android.copied"),
      () => setNote("android.copyFailed"),
    );
  const target = `join?link=${encodeURIComponent(formatLink(link))}`;
  // With a package's name, no other app can catch the token.
  const href = app?.package
    ? `intent://${target}#Intent;scheme=privsdk;package=${app.package};end`
    : `privsdk://${target}`;
  return (
    <Screen
      title={t(title)}
      actions={
        <>
          {isAndroid && app?.url && (
            <a class="button" href={app.url} target="_blank" rel="noreferrer">
              {t("android.get")}
            </a>
          )}
          {isAndroid && app && (
            <a class="button primary" href={href}>
              {t("android.open")}
            </a>
          )}
          {(isAndroid || !actions) && <Button label="android.copy" onClick={copy} />}
          {actions}
        </>
      }
    >
      <Text of={text} />
      {!isAndroid && !actions && <Text of="android.elsewhere" />}
      {isAndroid && app && !app.url && <Text of="android.fromStudy" />}
      <div role="status">{note && <p class="notice">{t(note)}</p>}</div>
    </Screen>
  );
}

export function HomeScreen({ hasJoined, done }: { hasJoined: boolean; done: () => void }) {
  const install = installer();
  const steps = t(isSafari ? "install.safari" : "install.other").split("\n");
  return (
    <Screen
      title={t("install.title")}
      actions={
        <>
          {install && <Button kind="primary" label="install.button" onClick={() => void install().finally(done)} />}
          <Button label={hasJoined ? "button.back" : "install.skip"} onClick={done} />
        </>
      }
    >
      <Text of={isSafari ? "install.safariWhy" : "install.why"} />
      {!install && (
        <ol class="points">
          {steps.map((step) => (
            <li key={step}>{step}</li>
          ))}
        </ol>
      )}
      {isSafari && hasJoined && <p class="notice">{t("install.safariLate")}</p>}
    </Screen>
  );
}
