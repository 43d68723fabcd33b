/** A hand that shakes taps twice. The second tap must not press what has just appeared there. */

/** How far a second tap may land from the first, in pixels. */
const DRIFT = 40;

let lastTap: { x: number; y: number } | undefined;

export function watchTaps(): void {
  // A key or a screen reader clicks with no place.
  const note = ({ detail, clientX: x, clientY: y }: MouseEvent) => (lastTap = detail ? { x, y } : undefined);
  addEventListener("click", note, { capture: true });
}

/** Put `shield` over the last tap, and move the buttons that confirm something out from under it. */
export function guardLastTap(screen: HTMLElement, shield: HTMLElement): void {
  shield.hidden = !lastTap;
  if (!lastTap) return;
  const { x, y } = lastTap;
  const size = `${2 * DRIFT}px`;
  Object.assign(shield.style, { left: `${x - DRIFT}px`, top: `${y - DRIFT}px`, width: size, height: size });
  const confirming = [...screen.querySelectorAll(".confirms")];
  if (!confirming.length) return;
  const { top } = confirming[0]!.getBoundingClientRect();
  const { bottom } = confirming.at(-1)!.getBoundingClientRect();
  if (y < top - DRIFT || y > bottom + DRIFT) return;
  const actions = confirming[0]!.parentElement!;
  actions.style.marginTop = `${parseFloat(getComputedStyle(actions).marginTop) + y + DRIFT - top}px`;
}
