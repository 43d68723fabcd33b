import { PrivsdkError } from "../core/errors.js";

export type StudyProblem =
  | "broken link"
  | "newer"
  | "needs ledger"
  | "revoked"
  | "replaced"
  | "withdrawn"
  | "stopped"
  | "untold"
  | "closed"
  | "finished"
  | "unavailable"
  | "refused"
  | "queue full"
  | "forgotten";

/** `reason` lets an app say it in its own words. Only "unavailable" passes by itself. */
export class StudyError extends PrivsdkError {
  constructor(
    readonly reason: StudyProblem,
    message: string,
    /** How long the server asked to be left alone. */
    readonly retrySeconds = 0,
  ) {
    super(message);
  }
}
