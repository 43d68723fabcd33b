import { render } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { Device, type Link } from "privsdk";

import { applyUpdate, isSupported, offerInstallation, untilAnotherTab } from "./browser.js";
import { enter, open, type Opening } from "./opening.js";
import { StudyContext, Waiting } from "./parts.js";
import { Invitation } from "./screens/invitation.js";
import { Choice } from "./screens/link.js";
import { Participation } from "./screens/participation.js";
import { Problem } from "./screens/problem.js";
import { direction, language } from "./text.js";
import { watchTaps } from "./tremor.js";

function Page() {
  const [opening, setOpening] = useState<Opening>();
  const [problem, setProblem] = useState<{ cause: unknown }>();
  const [isLeaving, setLeaving] = useState(false);
  const fail = (cause: unknown) => setProblem({ cause });
  useErrorBoundary(fail);

  useEffect(() => {
    if (!isSupported()) return fail("unsupported");
    void untilAnotherTab().then(() => fail("otherTab"));
    applyUpdate().then(open).then(setOpening, fail);
  }, []);

  const study = opening?.screen === "invitation" ? opening.study : undefined;
  const screen = () => {
    if (problem) return <Problem cause={problem.cause} />;
    if (isLeaving) return <Waiting title="leave.busy" />;
    if (!opening) return <Waiting title="app.opening" />;
    if (opening.screen === "choice") return <Choice links={opening.links} />;
    if (opening.screen === "study") return <Participation {...opening} />;
    const leaving = (way: (link: Link) => Promise<void>, ending: string) => () => {
      setLeaving(true);
      way(opening.link).then(() => fail(ending), fail);
    };
    const ways = {
      stop: leaving((link) => Device.stop(link), "stopped"),
      withdraw: leaving((link) => Device.withdraw(link), "withdrawn"),
    };
    const joined = async (device: Device) => setOpening(await enter(device, "joined"));
    return <Invitation {...opening} {...{ joined, ways, fail }} />;
  };
  return <StudyContext.Provider value={study}>{screen()}</StudyContext.Provider>;
}

Object.assign(document.documentElement, { lang: language, dir: direction });
// Another link in the same tab changes only the fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());
offerInstallation();
watchTaps();
const root = document.getElementById("page")!;
root.replaceChildren();
render(<Page />, root);
