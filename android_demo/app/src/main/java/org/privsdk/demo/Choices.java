package org.privsdk.demo;

import android.content.Context;
import android.content.SharedPreferences;
import java.time.LocalDate;
import java.time.LocalTime;

/** What the participant has agreed to and chosen. These keys are a stored format: add to them, and rename none. */
final class Choices {
    enum Listening { OFF, ON, PAUSED }

    private static final int FORMAT_VERSION = 1;

    private final SharedPreferences stored;

    Choices(Context context) {
        stored = context.getSharedPreferences("choices", Context.MODE_PRIVATE);
    }

    boolean hasConsented() {
        return stored.getBoolean("consented", false);
    }

    boolean allowsPassive() {
        return stored.getBoolean("passive", false);
    }

    void consent(boolean passive) {
        edit().putBoolean("consented", true).putBoolean("passive", passive).commit();
    }

    void forget() {
        stored.edit().clear().commit();
    }

    /** Returns what passive listening should be doing. It outlives the process, which is how a kill is noticed. */
    Listening listening() {
        return Listening.valueOf(stored.getString("listening", Listening.OFF.name()));
    }

    void setListening(Listening listening) {
        edit().putString("listening", listening.name()).commit();
    }

    LocalTime reminderTime() {
        return LocalTime.parse(stored.getString("reminder", "10:00"));
    }

    void setReminderTime(LocalTime time) {
        edit().putString("reminder", time.toString()).apply();
    }

    boolean isDoneToday(Task task) {
        return LocalDate.now().toString().equals(stored.getString("done " + task.recordName, null));
    }

    void setDoneToday(Task task) {
        edit().putString("done " + task.recordName, LocalDate.now().toString()).apply();
    }

    /** Returns what the last contact with the server has to tell the participant. */
    String syncMessage() {
        return stored.getString("sync message", "");
    }

    void setSyncMessage(String message) {
        edit().putString("sync message", message).apply();
    }

    private SharedPreferences.Editor edit() {
        return stored.edit().putInt("format_version", FORMAT_VERSION);
    }
}
