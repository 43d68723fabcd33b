/** What every screen is made of. */

import { type ComponentChildren, createContext } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import type { Study } from "privsdk";

import { type Key, t } from "./text.js";
import { guardLastTap } from "./tremor.js";

/** The study that the header and the footer name, and on a shared phone the person. */
export const StudyContext = createContext<
  (Pick<Study, "name" | "contact"> & { person?: string | undefined }) | undefined
>(undefined);

const SYMBOLS = { done: "M5 12.5l4.5 4.5L19 7.5", warning: "M12 6v7.5M12 18v.01", waiting: "M11 5v8h7" };

export function Mark({ kind }: { kind: keyof typeof SYMBOLS }) {
  return (
    <svg class={`mark ${kind}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={SYMBOLS[kind]} />
    </svg>
  );
}

interface ScreenProps {
  title: string;
  above?: string | undefined;
  mark?: keyof typeof SYMBOLS;
  actions?: ComponentChildren;
  /** Keeps the actions in view beside a long text. */
  isDocked?: boolean;
  /** On a short screen, leaves out all that it can. */
  isTight?: boolean;
  children?: ComponentChildren;
}

/** One thing to read or do. A new title is a new screen, which a screen reader is taken to. */
export function Screen({ title, above, mark, actions, isDocked, isTight, children }: ScreenProps) {
  const study = useContext(StudyContext);
  const heading = useRef<HTMLHeadingElement>(null);
  const shield = useRef<HTMLDivElement>(null);
  const name = study?.name ?? t("app.name");
  useLayoutEffect(() => {
    document.title = `${title} · ${name}`;
    heading.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
    guardLastTap(heading.current!.parentElement!, shield.current!);
  }, [title, name]);
  return (
    <>
      <header class={isTight ? "tight" : undefined} dir="auto">
        {study?.person ? t("app.whose", { person: study.person, name }) : name}
      </header>
      <main key={title} class={isTight ? "tight" : undefined}>
        <div ref={shield} class="shield" />
        {above && <p class="above">{above}</p>}
        {mark && <Mark kind={mark} />}
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {children}
        {actions && <div class={isDocked ? "actions docked" : "actions"}>{actions}</div>}
      </main>
      {study && (
        <footer>
          <p>{t(study.contact ? "app.contact" : "app.noContact")}</p>
          {study.contact && (
            <p class="contact" dir="auto">
              {study.contact}
            </p>
          )}
        </footer>
      )}
    </>
  );
}

interface ButtonProps {
  label: Key;
  onClick: () => void;
  kind?: "primary" | "danger" | undefined;
  disabled?: boolean;
  /** It agrees to or deletes something, so it never appears under the last tap. */
  confirms?: boolean;
}

export function Button({ label, onClick, kind, disabled = false, confirms = false }: ButtonProps) {
  return (
    <button
      type="button"
      class={[kind, confirms && "confirms"].filter(Boolean).join(" ")}
      onClick={onClick}
      disabled={disabled}
    >
      {t(label)}
    </button>
  );
}

/** Each line of a string is a paragraph. */
export function Text({ of }: { of: Key }) {
  return (
    <>
      {t(of)
        .split("\n")
        .map((line) => (
          <p key={line}>{line}</p>
        ))}
    </>
  );
}

export function Points({ items }: { items: (string | false)[] }) {
  return (
    <ul class="points">
      {items.filter(Boolean).map((item) => (
        <li key={item}>{item}</li>
      ))}
    </ul>
  );
}

/** `level` is from 0 to 1. It is a picture, since a screen reader that kept reading it would be recorded. */
export function Meter({ level }: { level: number }) {
  return (
    <div class="meter" role="img" aria-label={t("task.level")}>
      <div style={{ transform: `scaleX(${level})` }} />
    </div>
  );
}

export function Waiting({ title, text = "app.wait" }: { title: Key; text?: Key }) {
  return (
    <Screen title={t(title)}>
      <Text of={text} />
      <progress aria-label={t(title)} />
    </Screen>
  );
}
