import { useState } from "preact/hooks";
import { type Link, parseLink } from "privsdk";

import { formatLink } from "../address.js";
import { Screen, Text } from "../parts.js";
import { nameOf, someoneLeft } from "../people.js";
import { t } from "../text.js";

/** For an address without a link, where no study or several are saved. */
export function Choice({ links }: { links: Link[] }) {
  if (!links.length) return <Paste />;
  const isShared = (link: Link) => links.some((other) => other !== link && other.study === link.study);
  const label = (link: Link) => {
    const person = nameOf(link) ?? (isShared(link) ? t("link.unnamed") : undefined);
    return person ? t("app.whose", { person, name: link.name }) : link.name;
  };
  const choices = links.map((link) => (
    <a class="button" key={link.participant} href={formatLink(link)}>
      {label(link)}
    </a>
  ));
  return (
    <Screen title={t(links.some(isShared) ? "link.who" : "link.choose")}>
      <div class="menu">{choices}</div>
    </Screen>
  );
}

function Paste() {
  const [text, setText] = useState("");
  const [isInvalid, setInvalid] = useState(false);
  const hasLeft = someoneLeft();
  const submit = (event: Event) => {
    event.preventDefault();
    try {
      location.assign(formatLink(parseLink(text)));
    } catch {
      setInvalid(true);
    }
  };
  return (
    <Screen title={t(hasLeft ? "problem.withdrawn.title" : "link.title")}>
      {hasLeft && <Text of="problem.withdrawn.text" />}
      <Text of={hasLeft ? "link.another" : "link.text"} />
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
      {!hasLeft && <Text of="link.before" />}
    </Screen>
  );
}
