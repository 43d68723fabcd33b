import { useLayoutEffect, useRef } from "preact/hooks";
import type { Task } from "privsdk";

const SMALLEST_PIXELS = 16;

/** It is set smaller until it fits above the buttons, since scrolling would put pauses into the reading. */
export function Prompt({ task, isRecording }: { task: Task; isRecording: boolean }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const prompt = box.current!;
    const actions = prompt.parentElement!.querySelector<HTMLElement>(".actions")!;
    const fit = () => {
      const excess = () => prompt.getBoundingClientRect().bottom + scrollY + actions.offsetHeight - innerHeight;
      prompt.style.fontSize = "";
      prompt.classList.toggle("long", false);
      if (excess() <= 0) return;
      prompt.classList.toggle("long", true);
      // Someone who asked their browser for large text would rather scroll than lose it.
      const smallest = (SMALLEST_PIXELS / 20) * parseFloat(getComputedStyle(document.documentElement).fontSize);
      let size = parseFloat(getComputedStyle(prompt).fontSize);
      while (excess() > 0 && size > smallest) prompt.style.fontSize = `${(size = Math.max(size - 1, smallest))}px`;
    };
    fit();
    // The prompt's start must be in view, although the participant may have read to its end.
    scrollTo(0, 0);
    addEventListener("resize", fit);
    return () => removeEventListener("resize", fit);
  }, [task.prompt, isRecording]);
  return (
    <div ref={box} class="prompt" lang={task.language} dir="auto">
      {task.prompt.split(/\n{2,}/).map((paragraph, at) => (
        <p key={at}>{paragraph}</p>
      ))}
    </div>
  );
}
