/** A fault that the caller can put right. Its message is one line: the cause and the way out. */
export class PrivsdkError extends Error {
  override readonly name = "PrivsdkError";
}
