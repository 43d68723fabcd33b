package org.privsdk;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One person's first usable sessions of one task. It is a voiceprint: keep it on the device, and out of backups.
 * Its file is the one that Python reads and writes. It belongs to one thread at a time.
 */
public final class Baseline {
    public static final int DEFAULT_SESSIONS = 7;

    private static final int MIN_SESSIONS = 3;
    private static final int MAX_SESSIONS = 100;
    private static final int FORMAT_VERSION = 1;
    private static final int MAX_BYTES = 1 << 20;

    private final Measures offered;
    /** The version among those that its sessions are of. */
    private Measures measures;

    private final int sessions;
    private final List<float[]> rows = new ArrayList<>();
    private String id = randomId();
    private @Nullable TaskKind task;

    public Baseline(Measures measures) {
        this(measures, DEFAULT_SESSIONS);
    }

    public Baseline(Measures measures, int sessions) {
        if (sessions < MIN_SESSIONS || sessions > MAX_SESSIONS) {
            throw new PrivsdkException(
                    sessions + " sessions cannot make a baseline; give " + MIN_SESSIONS + " to " + MAX_SESSIONS);
        }
        this.measures = offered = measures;
        this.sessions = sessions;
    }

    public int sessions() {
        return sessions;
    }

    public int filled() {
        return rows.size();
    }

    public boolean isReady() {
        return filled() == sessions;
    }

    /** Returns a random id, which is new after {@link #reset}. Changes from different baselines cannot be joined. */
    public String id() {
        return id;
    }

    /** Returns the version of the measures that its sessions must be of. A saved baseline keeps the one it began with. */
    public String measuresId() {
        return measures.id();
    }

    /** Returns whether the session was taken. An unusable one is not, and a full baseline never moves. */
    public boolean add(Session given) {
        Session session = alike(given);
        if (isReady() || session.reason() != null) {
            return false;
        }
        task = session.task();
        return rows.add(session.row);
    }

    /** Returns the session's change, and leaves the baseline as it was. */
    public Change compare(Session given) {
        Session session = alike(given);
        if (!isReady()) {
            throw new PrivsdkException("the baseline has " + filled() + " of its " + sessions + " sessions; add more");
        }
        if (session.reason() != null) {
            throw new PrivsdkException("the session cannot be compared (" + session.reason() + "); record it again");
        }
        Map<String, Tensor> inputs = new HashMap<>(measures.card.task(session.task()).inputs);
        inputs.put("baseline", Tensor.ofRows(rows.toArray(new float[0][])));
        inputs.put("session", Tensor.of(session.row));
        Map<String, Tensor> outputs = measures.versions.get(0).graph("compare").runAll(inputs);
        Map<String, @Nullable Double> values = Measures.byName(measures.card.names, outputs.get("change").values, 0);
        return new Change(values, inUnits(values, session.row, outputs.get("centre").values), outputs.get("vector").values,
                outputs.get("distance").values[0], outputs.get("conditions_changed").values[0] != 0);
    }

    /** Starts again, as after a new phone or a recovery. */
    public void reset() {
        rows.clear();
        task = null;
        measures = offered;
        id = randomId();
    }

    /** Writes a file that only its owner can read. On Android, put it under {@code getNoBackupFilesDir()}. */
    public void save(Path file) {
        try {
            // createTempFile makes a file that only its owner can read.
            Path temporary = Files.createTempFile(file.toAbsolutePath().getParent(), ".baseline", null);
            try (FileOutputStream output = new FileOutputStream(temporary.toFile())) {
                output.write(toJson().getBytes(StandardCharsets.UTF_8));
                output.getFD().sync();
                Files.move(temporary, file, StandardCopyOption.ATOMIC_MOVE);
            } finally {
                Files.deleteIfExists(temporary);
            }
        } catch (IOException error) {
            throw new PrivsdkException(file + ": cannot be written (" + error + "); check the disk", error);
        }
    }

    public static Baseline load(Measures measures, Path file) {
        try {
            String json = Files.size(file) > MAX_BYTES ? "" : new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
            return parse(measures, json, file.toString());
        } catch (IOException error) {
            throw new PrivsdkException(file + ": cannot be read (" + error + "); check the path", error);
        }
    }

    /** Returns what {@link #save} writes, for an app that keeps it in a store of its own. */
    public String toJson() {
        JsonArray table = new JsonArray();
        for (float[] row : rows) {
            JsonArray cells = new JsonArray();
            for (float value : row) {
                cells.add(Float.isNaN(value) ? null : Double.valueOf(value));
            }
            table.add(cells);
        }
        JsonObject source = null;
        if (task != null) {
            source = new JsonObject();
            source.addProperty("model_id", measures.id());
            source.addProperty("model_hash", measures.hash());
            source.addProperty("task", task.text());
        }
        JsonObject fields = new JsonObject();
        fields.addProperty("format_version", FORMAT_VERSION);
        fields.addProperty("id", id);
        fields.addProperty("sessions", sessions);
        fields.add("source", source);
        fields.add("rows", table);
        return fields.toString();
    }

    /** Reads what {@link #toJson} gave, which {@code source} names in errors. */
    public static Baseline parse(Measures measures, String json, String source) {
        try {
            JsonObject fields = JsonParser.parseString(json).getAsJsonObject();
            if (Card.required(fields, "format_version").getAsInt() > FORMAT_VERSION) {
                throw new PrivsdkException(source + ": has a newer format than this library reads; upgrade privsdk");
            }
            Baseline baseline = new Baseline(measures, Card.required(fields, "sessions").getAsInt());
            baseline.read(fields, source);
            return baseline;
        } catch (JsonParseException | IllegalArgumentException | IllegalStateException | UnsupportedOperationException error) {
            throw new PrivsdkException(source + ": is not a baseline, or is damaged; start a new one", error);
        }
    }

    private void read(JsonObject fields, String name) {
        id = Card.text(fields, "id");
        Card.require(id.matches("[0-9a-f]{32}"), "id");
        if (Card.has(fields, "source")) {
            JsonObject source = Card.section(fields, "source");
            measures = offered.version(Card.text(source, "model_hash"));
            if (measures == null) {
                throw new PrivsdkException(name + ": was not made with " + offered.id() + "; load the measures "
                        + Card.text(source, "model_id") + ", or start a new baseline");
            }
            task = TaskKind.of(Card.text(source, "task"));
            Card.require(measures.card.tasks.containsKey(task), "task");
        }
        for (JsonElement line : Card.required(fields, "rows").getAsJsonArray()) {
            float[] row = Card.floats(line);
            Card.require(task != null && !isReady() && row.length == measures.card.rowLength(), "rows");
            for (float value : row) {
                Card.require(!Float.isInfinite(value), "rows");
            }
            rows.add(row);
        }
    }

    private Map<String, Double> inUnits(Map<String, @Nullable Double> changes, float[] values, float[] centres) {
        Map<String, Double> named = new LinkedHashMap<>();
        for (int index = 0; index < centres.length; index++) {
            String name = measures.card.names.get(index);
            double value = values[index];
            if (changes.get(name) != null && !measures.card.proportional.contains(name)) {
                named.put(name + "_difference", value - centres[index]);
            } else if (changes.get(name) != null && centres[index] > 0) {
                named.put(name + "_percent", 100 * (value / centres[index] - 1));
            }
        }
        return Collections.unmodifiableMap(named);
    }

    private Session alike(Session given) {
        Session session = given.by(measures);
        if (session == null) {
            throw new PrivsdkException("this session comes from other measures; measure with " + measures.id());
        }
        if (task != null && task != session.task()) {
            throw new PrivsdkException("this baseline is of the task " + task.text() + ", and the session is of "
                    + session.task().text() + "; keep one for each");
        }
        return session;
    }

    private static String randomId() {
        SecureRandom random = new SecureRandom();
        return String.format(Locale.ROOT, "%016x%016x", random.nextLong(), random.nextLong());
    }
}
