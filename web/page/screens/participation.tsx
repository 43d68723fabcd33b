/** The page of someone who has joined. */

import { useEffect, useMemo, useState } from "preact/hooks";
import { type Device, type Link, type Status, StudyError, type Task } from "privsdk";

import { markJoined } from "../address.js";
import { isAndroid, isInstalled, storeForOffline } from "../browser.js";
import type { Arrival } from "../opening.js";
import { Button, Screen, StudyContext, Waiting } from "../parts.js";
import { nameOf } from "../people.js";
import { type Sending, useSending } from "../sending.js";
import { nextDays, tasksOf } from "../tasks.js";
import { type Key, t } from "../text.js";
import { Check } from "./check.js";
import { AndroidApp, HomeScreen } from "./elsewhere.js";
import { Invitation } from "./invitation.js";
import { Delete, Leave, type WaysToLeave } from "./leave.js";
import { Names } from "./names.js";
import { Problem } from "./problem.js";
import { Privacy, Reminders, Sent } from "./settings.js";
import { TaskScreen } from "./task.js";
import { Agreed } from "./terms.js";
import { Today } from "./today.js";

type Place =
  "today" | "menu" | "check" | "sent" | "privacy" | "agreed" | "reminders" | "install" | "android" | "leave" | Task;

interface Props {
  device: Device;
  arrival: Arrival;
  /** The links of whoever else has joined in this browser. */
  others: Link[];
}

export function Participation({ device, arrival, others }: Props) {
  const [problem, setProblem] = useState<{ cause: unknown }>();
  const [isLeaving, setLeaving] = useState(false);
  // The first problem stands: later ones follow from it.
  const fail = (cause: unknown) => setProblem((first) => first ?? { cause });
  const { status, ...sending } = useSending(device, fail);

  const isDue = status && tasksOf(status.link, status.study).some((task) => status.of(task).isDue);
  useEffect(() => {
    // A task's screen says so if this fails.
    storeForOffline()
      .then(() => (isDue ? device.prepare() : undefined))
      .catch(() => undefined);
  }, [device, isDue]);
  const newest = status?.newLink?.link ?? status?.link;
  useEffect(() => newest && markJoined(newest), [newest?.token]);
  const firstToken = useMemo(() => status?.link.token, [Boolean(status)]);
  const isRenewed = arrival === "renewed" || status?.link.token !== firstToken;

  const stop = () => {
    setLeaving(true);
    device
      .stop()
      .catch((error: unknown) => error instanceof StudyError || fail(error))
      .then(sending.refresh)
      .then(() => setLeaving(false), fail);
  };
  const withdraw = () => {
    setLeaving(true);
    device
      .withdraw()
      .then(
        () => fail("withdrawn"),
        (error: unknown) => (error instanceof StudyError ? sending.refresh() : fail(error)),
      )
      .catch(fail);
  };
  const person = status && nameOf(status.link);
  const screen = () => {
    if (problem) return <Problem cause={problem.cause} />;
    if (status?.isWithdrawing && sending.obstacle) {
      return (
        <Problem cause={["revoked", "replaced"].includes(sending.obstacle) ? "withdrawingRevoked" : "withdrawing"} />
      );
    }
    if (isLeaving || status?.isWithdrawing) return <Waiting title="leave.busy" />;
    if (!status) return <Waiting title="app.opening" />;
    const peers = others.filter(({ study }) => study === status.link.study);
    if (peers.length && !person) return <Names link={status.link} others={peers} done={() => void sending.refresh()} />;
    const isShared = others.length > 0;
    return (
      <Places
        {...{ device, status, isRenewed, isShared, ways: { stop, withdraw }, fail }}
        isNew={arrival === "joined" && !status.stop}
        {...sending}
      />
    );
  };
  return <StudyContext.Provider value={status && { ...status.study, person }}>{screen()}</StudyContext.Provider>;
}

/** The phone's own Back button leads to today's tasks, and not out of the page. */
function usePlace(first: Place): [Place, (place: Place) => void] {
  const [place, setPlace] = useState(first);
  useEffect(() => {
    const home = () => setPlace("today");
    addEventListener("popstate", home);
    return () => removeEventListener("popstate", home);
  }, []);
  const go = (next: Place) => {
    const isAway = history.state === "away";
    if (next === "today" && isAway) return history.back();
    if (next !== "today" && !isAway) history.pushState("away", "");
    setPlace(next);
  };
  return [place, go];
}

interface PlacesProps extends Omit<Sending, "status"> {
  device: Device;
  status: Status;
  isNew: boolean;
  isRenewed: boolean;
  isShared: boolean;
  ways: WaysToLeave;
  fail: (error: unknown) => void;
}

function Places({ device, status, isNew, ways, fail, refresh, ...today }: PlacesProps) {
  const [place, go] = usePlace(isNew ? "check" : "today");
  const home = () => go("today");
  const menu = () => go("menu");
  const hasEnded = Boolean(status.stop) || status.isFinished || status.study.closed;
  const item = (label: Key, to: Place) => <Button label={label} onClick={() => go(to)} />;
  switch (place) {
    case "today":
      if (status.newLink?.needsConsent && !status.stop) {
        const asked = { link: status.newLink.link, study: status.study, ways, fail };
        return <Invitation {...asked} visitor="asked again" joined={refresh} />;
      }
      return <Today {...today} status={status} start={go} more={menu} />;
    case "menu":
      return (
        <Screen title={t("menu.title")} actions={<Button kind="primary" label="button.home" onClick={home} />}>
          <div class="menu">
            {item("sent.title", "sent")}
            {nextDays(status).size > 0 && item("menu.reminders", "reminders")}
            {!isInstalled && !hasEnded && item("install.button", "install")}
            {!hasEnded && item("check.title", "check")}
            {item("privacy.title", "privacy")}
            {item("agreed.menu", "agreed")}
            {isAndroid && !hasEnded && item("android.title", "android")}
            {item(hasEnded ? "leave.delete" : "leave.menu", "leave")}
          </div>
        </Screen>
      );
    case "check":
      return <Check done={home} fail={fail} />;
    case "sent":
      return <Sent status={status} back={menu} />;
    case "privacy":
      return <Privacy status={status} back={menu} />;
    case "agreed":
      return <Agreed {...status} back={menu} />;
    case "reminders":
      return <Reminders status={status} back={menu} />;
    case "install":
      return <HomeScreen hasJoined done={menu} />;
    case "android":
      return (
        <AndroidApp
          link={status.link}
          title="android.title"
          text="android.choice"
          actions={item("button.back", "menu")}
        />
      );
    case "leave":
      return hasEnded ? <Delete ways={ways} back={menu} /> : <Leave ways={ways} back={menu} />;
    default:
      return <TaskScreen device={device} status={status} task={place} recorded={refresh} done={home} fail={fail} />;
  }
}
