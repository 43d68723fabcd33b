const DAY_MILLISECONDS = 86_400_000;

/** The participant's date, as 2026-03-02. */
export function localDay(moment = new Date()): string {
  return new Date(moment.getTime() - 60_000 * moment.getTimezoneOffset()).toISOString().slice(0, 10);
}

export function addDays(day: string, days: number): string {
  return new Date(Date.parse(day) + days * DAY_MILLISECONDS).toISOString().slice(0, 10);
}

export function dueDay(lastDay: string | undefined, everyDays: number, today: string): string {
  if (!isCredible(lastDay, today)) return today;
  const next = addDays(lastDay, everyDays);
  return next > today ? next : today;
}

/** A task's last day, once it has been done `today`. */
export function latestDay(lastDay: string | undefined, today: string): string {
  return isCredible(lastDay, today) && lastDay > today ? lastDay : today;
}

/** A last day beyond tomorrow came from a wrong clock, and does not count. Tomorrow may come from a flight. */
function isCredible(lastDay: string | undefined, today: string): lastDay is string {
  return lastDay !== undefined && lastDay <= addDays(today, 1);
}
