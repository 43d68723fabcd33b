import { PrivsdkError } from "../core/errors.js";
import { HOP_SAMPLES, SAMPLE_RATE } from "../core/windows.js";
import { LouderChannel } from "./louder-channel.js";

// For a microphone that stops without any event. A working one can take seconds to start on a busy machine.
const STALL_MILLISECONDS = 15_000;
// An audio interface may have its microphone on either of its first two channels.
const CHANNELS = 2;
const PROCESSING = ["echoCancellation", "noiseSuppression", "autoGainControl"] as const;

const MESSAGES = {
  "no permission": "the microphone is not allowed; allow it in the browser's settings for this site",
  "no microphone": "no microphone was found; connect one, and use HTTPS",
  "microphone busy": "the microphone did not start; end any call or other recording",
  interrupted: "a call, a locked screen or another app interrupted the recording; record it again",
};

export class MicrophoneError extends PrivsdkError {
  constructor(
    readonly reason: keyof typeof MESSAGES,
    /** Whether the page left the screen, as when the phone is locked or another app is opened. */
    readonly wasHidden = false,
  ) {
    super(MESSAGES[reason]);
  }
}

/**
 * The samples of a microphone, in chunks of 190 ms, for `for await`. Of two channels, it gives the louder.
 *
 * The loop ends after `close()`. If the recording may have a hole, it throws a `MicrophoneError` instead.
 * Either way, and when the loop is left, the microphone is released.
 */
export class Microphone implements AsyncIterable<Float32Array> {
  readonly sampleRate: number;
  /** What the browser does to the sound although it was asked not to. Measures depend on it. */
  readonly processing: string[];

  private readonly chunks: Float32Array[] = [];
  private readonly listeners = new AbortController();
  private ending: "closed" | "interrupted" | undefined;
  private wasHidden = false;
  private wake: (() => void) | undefined;
  private watchdog: ReturnType<typeof setTimeout> | undefined;

  private constructor(
    private readonly context: AudioContext,
    private readonly track: MediaStreamTrack,
    // Kept, because a browser may collect nodes that nothing refers to.
    private readonly nodes: [MediaStreamAudioSourceNode, AudioWorkletNode],
  ) {
    this.sampleRate = context.sampleRate;
    this.processing = PROCESSING.filter((name) => track.getSettings()[name]);
    const options = { signal: this.listeners.signal };
    const interrupt = () => this.end("interrupted");
    const watch = () => {
      clearTimeout(this.watchdog);
      this.watchdog = setTimeout(interrupt, STALL_MILLISECONDS);
    };
    track.addEventListener("mute", interrupt, options);
    track.addEventListener("ended", interrupt, options);
    context.addEventListener("statechange", () => context.state !== "running" && interrupt(), options);
    document.addEventListener("visibilitychange", () => document.hidden && interrupt(), options);
    const louder = new LouderChannel();
    nodes[1].port.onmessage = ({ data }: MessageEvent<Float32Array[]>) => {
      this.chunks.push(louder.choose(data));
      this.wake?.();
      watch();
    };
    watch();
    void context.resume().catch(interrupt);
    if (document.hidden) interrupt();
  }

  /** Call it straight from a tap, before any `await`: Safari starts audio only then. */
  static async open(): Promise<Microphone> {
    const context = new AudioContext();
    let stream: MediaStream | undefined;
    try {
      const unprocessed = Object.fromEntries(PROCESSING.map((name) => [name, false]));
      // No count of channels is asked for: given one, a browser may average two, or choose another microphone.
      stream = await navigator.mediaDevices.getUserMedia({ audio: unprocessed });
      await context.audioWorklet.addModule(new URL("./worklet.js", import.meta.url));
      const source = context.createMediaStreamSource(stream);
      const frames = Math.floor((context.sampleRate * HOP_SAMPLES) / SAMPLE_RATE);
      const node = new AudioWorkletNode(context, "privsdk-microphone", {
        channelCount: CHANNELS,
        channelCountMode: "explicit",
        channelInterpretation: "discrete",
        processorOptions: { channels: CHANNELS, frames },
      });
      // It plays silence. Some browsers run only the nodes that lead to the speaker.
      source.connect(node).connect(context.destination);
      return new Microphone(context, stream.getAudioTracks()[0]!, [source, node]);
    } catch (error) {
      stream?.getTracks().forEach((track) => track.stop());
      void context.close();
      throw new MicrophoneError(reasonOf(error as Error));
    }
  }

  close(): void {
    this.end("closed");
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Float32Array> {
    try {
      while (this.ending !== "interrupted") {
        const chunk = this.chunks.shift();
        if (chunk) yield chunk;
        else if (this.ending) return;
        else await new Promise<void>((resolve) => (this.wake = resolve));
      }
      throw new MicrophoneError("interrupted", this.wasHidden);
    } finally {
      this.close();
      this.chunks.length = 0;
    }
  }

  private end(ending: "closed" | "interrupted"): void {
    if (this.ending) return;
    this.ending = ending;
    this.wasHidden = document.hidden;
    this.nodes[1].port.onmessage = null;
    this.listeners.abort();
    clearTimeout(this.watchdog);
    this.track.stop();
    void this.context.close();
    this.wake?.();
  }
}

function reasonOf({ name }: Error): MicrophoneError["reason"] {
  if (name === "NotAllowedError" || name === "SecurityError") return "no permission";
  // Without HTTPS there is no `navigator.mediaDevices`.
  return ["NotFoundError", "OverconstrainedError", "TypeError"].includes(name) ? "no microphone" : "microphone busy";
}
