package org.privsdk.android;

import android.util.AtomicFile;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.time.LocalDate;
import java.util.Properties;
import org.privsdk.study.Task;

/**
 * What the participant has agreed to and chosen. The keys are a stored format: add to them, and rename none.
 * Shared preferences would follow a backup to the next phone, and consent is given on one.
 */
final class Choices {
    private static final String FORMAT_VERSION = "1";

    private final AtomicFile file;
    private final Properties stored = new Properties();

    Choices(File path) {
        file = new AtomicFile(path);
        try (InputStream input = file.openRead()) {
            stored.load(input);
        } catch (IOException | IllegalArgumentException absentOrDamaged) {
            stored.clear();
        }
    }

    boolean hasConsented() {
        return stored.containsKey("allows_listening");
    }

    boolean allowsListening() {
        return Boolean.parseBoolean(stored.getProperty("allows_listening"));
    }

    void consent(boolean allowsListening) {
        set("allows_listening", String.valueOf(allowsListening));
    }

    synchronized void forget() {
        stored.clear();
        file.delete();
    }

    /** It outlives the process, which is how a kill is noticed. */
    Listening listening() {
        return Listening.valueOf(stored.getProperty("listening", Listening.OFF.name()));
    }

    void setListening(Listening listening) {
        if (listening != listening()) {
            set("listening", listening.name());
        }
    }

    /** For the app's own tasks. A study that sets them keeps count in its device. */
    boolean isDoneToday(Task task) {
        return LocalDate.now().toString().equals(stored.getProperty("done." + task.name()));
    }

    void setDoneToday(Task task) {
        set("done." + task.name(), LocalDate.now().toString());
    }

    String message() {
        return stored.getProperty("message", "");
    }

    void setMessage(String message) {
        if (!message.equals(message())) {
            set("message", message);
        }
    }

    private synchronized void set(String key, String value) {
        stored.setProperty("format_version", FORMAT_VERSION);
        stored.setProperty(key, value);
        FileOutputStream output = null;
        try {
            output = file.startWrite();
            stored.store(output, null);
            file.finishWrite(output);
        } catch (IOException diskIsFull) {
            // The choice still holds in this process, and no later one opens the microphone unasked.
            file.failWrite(output);
        }
    }
}
