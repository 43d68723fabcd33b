import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** Have Python write what the library must agree with. */
export default function setup(): void {
  const repository = join(import.meta.dirname, "../..");
  const python = process.env.PYTHON ?? join(repository, ".venv-dev/bin/python");
  const audio = process.env.PARITY_AUDIO?.trim().split(/\s+/) ?? [];
  execFileSync(python, ["-m", "web.tests.parity", "web/build/parity", ...audio], { cwd: repository, stdio: "inherit" });
}
