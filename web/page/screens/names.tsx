import { useState } from "preact/hooks";
import type { Link } from "privsdk";

import { Screen, Text } from "../parts.js";
import { nameOf, setName } from "../people.js";
import { type Key, t } from "../text.js";

const MAX_LENGTH = 30;

/** For a phone that people in one study share. Their links do not say who they are. */
export function Names({ link, others, done }: { link: Link; others: Link[]; done: () => void }) {
  const [isAlike, setAlike] = useState(false);
  const unnamed = others.filter((other) => !nameOf(other));
  const asked: [Link, Key][] = [[link, "names.own"]];
  if (others.length === 1 && unnamed[0]) asked.push([unnamed[0], "names.other"]);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const typed = [...new FormData(event.currentTarget as HTMLFormElement).values()].map((name) =>
      (name as string).trim(),
    );
    const all = [...typed, ...others.flatMap((other) => nameOf(other) ?? [])];
    if (new Set(all.map((name) => name.toLowerCase())).size < all.length) return setAlike(true);
    asked.forEach(([each], at) => setName(each, typed[at]!));
    done();
  };
  return (
    <Screen title={t("names.title")}>
      <Text of="names.text" />
      <form onSubmit={submit}>
        {asked.flatMap(([, label]) => [
          <label key={label} for={label}>
            {t(label)}
          </label>,
          <input
            key={`${label} input`}
            id={label}
            name={label}
            required
            pattern=".*\S.*"
            maxLength={MAX_LENGTH}
            autocomplete="off"
            dir="auto"
          />,
        ])}
        <div role="alert">{isAlike && <p class="notice">{t("names.alike")}</p>}</div>
        <button class="primary">{t("button.continue")}</button>
      </form>
    </Screen>
  );
}
