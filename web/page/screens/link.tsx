import { useState } from "preact/hooks";
import { type Link, parseLink } from "privsdk";

import { formatLink } from "../address.js";
import { Screen, Text } from "../parts.js";
import { t } from "../text.js";

/** For an address without a link, where no study or several are saved. */
export function Choice({ links }: { links: Link[] }) {
  if (!links.length) return <Paste />;
  const choices = links.map((link) => (
    <a class="button" key={link.participant} href={formatLink(link)}>
      {t("link.choice", { name: link.name, code: link.participant.slice(0, 4) })}
    </a>
  ));
  return <Screen title={t("link.choose")} actions={choices} />;
}

function Paste() {
  const [text, setText] = useState("");
  const [isInvalid, setInvalid] = useState(false);
  const submit = (event: Event) => {
    event.preventDefault();
    try {
      location.assign(formatLink(parseLink(text)));
    } catch {
      setInvalid(true);
    }
  };
  return (
    <Screen title={t("link.title")}>
      <Text of="link.text" />
      <form onSubmit={submit}>
        <label for="link">{t("link.label")}</label>
        <input
          id="link"
          inputMode="url"
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          aria-invalid={isInvalid}
          aria-describedby="invalid"
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <div id="invalid" role="alert">
          {isInvalid && <p class="notice">{t("link.invalid")}</p>}
        </div>
        <button class="primary">{t("button.continue")}</button>
      </form>
      <Text of="link.before" />
    </Screen>
  );
}
