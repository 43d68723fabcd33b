/** Reminders as an iCalendar file (RFC 5545). Calendars are shared, so it holds neither the link nor the study's name. */

export interface Reminders {
  /** For each interval in days, the first day, as 2026-03-02. */
  firstDays: Map<number, string>;
  /** After which there is no reminder, if the study has an end. */
  lastDay: string | null | undefined;
  /** As 09:30. It names no time zone, so it follows the participant. */
  time: string;
  title: string;
  text: string;
  /** The same for the same participant, so that a second file replaces the first. */
  id: string;
}

// A calendar replaces an event only by one with a higher sequence. Seconds since this fit its 31 bits until 2092.
const SEQUENCE_START = Date.UTC(2024, 0);
let sequence = -1;

export function calendarFile({ firstDays, lastDay, time, title, text, id }: Reminders, now = new Date()): string {
  const digits = (moment: string) => moment.replace(/[-:]|\.\d+/g, "");
  const until = lastDay ? `;UNTIL=${digits(lastDay)}T235959` : "";
  sequence = Math.max(sequence + 1, Math.floor((now.getTime() - SEQUENCE_START) / 1000));
  // A daily reminder serves every task, and another beside it would ring twice.
  const series = firstDays.has(1) ? new Map([[1, [...firstDays.values()].sort()[0]!]]) : firstDays;
  const events = [...series].flatMap(([days, first]) => [
    "BEGIN:VEVENT",
    `UID:${id}-${days}`,
    `SEQUENCE:${sequence}`,
    `DTSTAMP:${digits(now.toISOString())}`,
    `DTSTART:${digits(`${first}T${time}:00`)}`,
    "DURATION:PT10M",
    `RRULE:FREQ=DAILY;INTERVAL=${days}${until}`,
    `SUMMARY:${escaped(title)}`,
    `DESCRIPTION:${escaped(text)}`,
    "BEGIN:VALARM",
    "ACTION:DISPLAY",
    `DESCRIPTION:${escaped(title)}`,
    "TRIGGER:PT0S",
    "END:VALARM",
    "END:VEVENT",
  ]);
  const lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//privsdk//reminders//EN", ...events, "END:VCALENDAR"];
  return lines.map((line) => `${folded(line)}\r\n`).join("");
}

function escaped(text: string): string {
  return text.replace(/[\\;,]/g, "\\$&").replaceAll("\n", "\\n");
}

/** A line holds at most 75 bytes, and no character is split. */
function folded(line: string): string {
  const parts = [""];
  for (const character of line) {
    if (new TextEncoder().encode(parts.at(-1) + character).length > 74) parts.push("");
    parts[parts.length - 1] += character;
  }
  return parts.join("\r\n ");
}
