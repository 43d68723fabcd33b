package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;
import org.privsdk.Card;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.Samples;
import org.privsdk.Session;

/** Runs the scenarios that {@code tests/conformance/README.md} describes. */
@RunWith(Parameterized.class)
public class ScenarioTest {
    private static final Path FOLDER = Samples.REPOSITORY.resolve("tests/conformance");
    private static final JsonObject GIVEN = Json.parse(Samples.text(FOLDER.resolve("given/defaults.json")));
    private static final Measures MEASURES = Samples.allMeasures();
    private static final ZoneOffset ZONE = ZoneOffset.ofHours(13);

    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    private final JsonArray steps;
    private final JsonObject description = GIVEN.getAsJsonObject("description").deepCopy();
    private final List<JsonElement> sent = new CopyOnWriteArrayList<>();
    private final List<String> told = new CopyOnWriteArrayList<>();
    private final Set<String> tokens = new ConcurrentSkipListSet<>();
    private final List<JsonElement> baselines = new ArrayList<>();
    private volatile JsonObject answers = new JsonObject();
    private volatile LocalDateTime now = LocalDateTime.parse("2026-03-02T09:00");
    /** Null in a study that follows change. */
    private Card card;

    private int port;

    public ScenarioTest(String name, JsonArray steps) {
        this.steps = steps;
    }

    @Parameterized.Parameters(name = "{0}")
    public static List<Object[]> scenarios() throws IOException {
        List<Object[]> scenarios = new ArrayList<>();
        try (DirectoryStream<Path> files = Files.newDirectoryStream(FOLDER, "*.json")) {
            for (Path file : files) {
                for (JsonElement each : JsonParser.parseString(Samples.text(file)).getAsJsonArray()) {
                    scenarios.add(new Object[] {Json.text(Json.object(each), "name"), Json.object(each).get("steps")});
                }
            }
        }
        return scenarios;
    }

    @Test
    public void holds() throws IOException {
        try (MockServer server = new MockServer(() -> now.toEpochSecond(ZONE))) {
            server.answers = this::answer;
            port = server.port();
            steps.forEach(step -> take(Json.object(step)));
            assertFalse(server.takesCached);
        }
    }

    private void take(JsonObject step) {
        if (step.has("on")) {
            now = LocalDateTime.parse((Json.text(step, "on") + "T09:00").substring(0, 16));
        }
        description.asMap().putAll(part(step, "edit").asMap());
        answers = step.has("answers") ? part(step, "answers") : answers;
        sent.clear();
        told.clear();
        tokens.clear();
        if (step.has("refused")) {
            String message = assertThrows(step.toString(), PrivsdkException.class, () -> act(step)).getMessage();
            assertTrue(step + " gave " + message, message.contains(Json.text(step, "refused")));
        } else {
            act(step);
        }
        assertEquals(step.toString(), part(step, "expect"), named(observe(), part(step, "expect")));
    }

    private Device device() {
        Clock clock = Clock.fixed(now.toInstant(ZONE), ZONE);
        Path root = folder.getRoot().toPath();
        return card == null ? Device.forChange(root, MEASURES, clock) : new Device(root, card, clock);
    }

    private void act(JsonObject step) {
        Instant moment = now.toInstant(ZONE);
        if (step.has("join")) {
            Link link = link(part(step, "join"));
            device().enrol(link, device().fetchDescription(link));
        } else if (step.has("withdraw")) {
            Link link = part(step, "withdraw").isEmpty() ? device().link() : link(part(step, "withdraw"));
            device().withdraw(link);
            if (device().holds(link)) {
                sync(Sync.Outcome.NOT_ENROLLED);
            }
        } else if (step.has("stop")) {
            device().stop();
            sync(Sync.Outcome.DONE);
        } else if (step.has("redo")) {
            device().redoSession(session(step, Json.text(step, "session")), Json.text(step, "session"), moment, moment);
        } else if (step.has("session") || step.has("miss")) {
            String task = Json.text(step, step.has("miss") ? "miss" : "session");
            device().addSession(session(step, task), task, moment, moment);
        } else if (step.has("listen")) {
            device().voice().forListening(Samples.speakerModel());
        } else if (step.has("killed")) {
            Instant midnight = now.toLocalDate().plusDays(1).atStartOfDay().toInstant(ZONE);
            device().beginListening(moment, midnight).save(session(step, null), moment);
        } else if (step.has("windows")) {
            device().add(Samples.windows(card, step.get("windows").getAsInt(), step.has("noisy")), null, moment);
            device().flush();
        } else if (step.has("limit")) {
            device().setMaxQueueBytes(step.get("limit").getAsLong());
        } else if (step.has("upload")) {
            sync(Sync.Outcome.DONE);
        }
    }

    private void sync(Sync.Outcome wanted) {
        Sync sync = device().sync();
        if (sync.outcome() != wanted) {
            throw new PrivsdkException(sync.message());
        }
    }

    private Link link(JsonObject changes) {
        JsonObject fields = GIVEN.getAsJsonObject("link").deepCopy();
        fields.asMap().putAll(changes.asMap());
        Path model = Samples.MEASURES.resolveSibling(Json.text(fields, "model"));
        card = Json.text(fields, "level").equals("change") ? null : StudyModel.card(model);
        fields.addProperty("token", new String(new char[43]).replace("\0", Json.text(fields, "token")));
        StringBuilder text = new StringBuilder("http://127.0.0.1:" + port + "/join#")
                .append(card == null ? "v=2&hash=" + Measures.load(model).hash() : "v=1&hash=" + card.hash());
        fields.asMap().forEach((name, value) -> text.append("&" + name + "=" + value.getAsString().replace("\n", "%0A")));
        return Link.parse(text.toString());
    }

    private Session session(JsonObject step, String task) {
        JsonObject fields = GIVEN.getAsJsonObject("session").deepCopy();
        fields.addProperty("task", task == null ? "speech" : Json.text(part(part(GIVEN, "tasks"), task), "kind"));
        Description study = device().description();
        String current = study == null ? MEASURES.id() : study.measures().id();
        fields.addProperty("measures_id", step.has("made_with") ? Json.text(step, "made_with") : current);
        fields.add("reason", step.get("reason"));
        if (step.has("pitch")) {
            fields.getAsJsonObject("values").add("pitch", step.get("pitch"));
        }
        return Session.parse(MEASURES, fields.toString());
    }

    private String answer(String route, String token, String body) {
        String letter = token.substring(0, 1);
        JsonArray records = route.equals("records") ? Json.parse(body).getAsJsonArray("records") : new JsonArray();
        if (!route.matches("study|consent")) {
            tokens.add(letter);
        }
        String kind = !route.equals("records") ? route : records.isEmpty() ? "heartbeat" : "records " + records.size();
        JsonElement name =
                Stream.of("all", "token " + letter, kind).map(answers::get).filter(Objects::nonNull).findFirst().orElse(null);
        if (name != null) {
            JsonObject scripted = part(part(GIVEN, "answers"), name.getAsString());
            return scripted.get("status") + " " + scripted.get("body");
        }
        if (route.equals("study")) {
            JsonObject fields = description.deepCopy();
            spellOutTasks(fields);
            for (JsonElement element : Json.optionalArray(fields, "moves")) {
                JsonObject move = spellOutTasks(Json.object(element));
                if (!move.has("hash")) {
                    move.addProperty("hash", Measures.load(Samples.MEASURES.resolveSibling(Json.text(move, "model"))).hash());
                }
            }
            return "200 " + fields;
        }
        sent.addAll(records.asList());
        if (route.matches("consent|stop")) {
            told.add(route);
        }
        return !route.equals("records") ? "204" : "200 {\"duplicates\":0,\"stored\":" + records.size() + "}";
    }

    private static JsonObject spellOutTasks(JsonObject fields) {
        fields.getAsJsonArray("tasks").asList().replaceAll(key -> part(GIVEN, "tasks").get(key.getAsString()));
        return fields;
    }

    private JsonObject observe() {
        for (JsonElement record : sent) {
            JsonElement baseline = Json.object(record).get("baseline");
            if (!baselines.contains(baseline)) {
                baselines.add(baseline);
            }
            Json.object(record).addProperty("baseline", (char) ('A' + baselines.indexOf(baseline)));
        }
        JsonObject found = new JsonObject();
        found.add("due", new Gson().toJsonTree(device().dueTasks().stream().map(Task::name).toArray()));
        found.addProperty("queued", device().status().queued());
        found.addProperty("spent", device().status().spent());
        found.addProperty("enrolled", device().link() != null);
        found.addProperty("stopped", device().status().stop() != null);
        JsonObject filled = new JsonObject();
        if (device().description() != null) {
            device().description().tasks().forEach(task -> filled.addProperty(task.name(), device().baselineFilled(task)));
        }
        found.add("filled", filled);
        found.add("told", new Gson().toJsonTree(told));
        found.add("sent", new Gson().toJsonTree(sent));
        found.add("tokens", new Gson().toJsonTree(tokens));
        return found;
    }

    /** Returns what {@code found} has under the names in {@code expected}. */
    private static JsonElement named(JsonElement found, JsonElement expected) {
        if (found != null && found.isJsonObject() && expected.isJsonObject()) {
            JsonObject parts = new JsonObject();
            Json.object(expected).asMap().forEach((name, part) -> parts.add(name, named(Json.object(found).get(name), part)));
            return parts;
        }
        if (found != null && found.isJsonArray() && expected.isJsonArray()) {
            JsonArray parts = found.getAsJsonArray().deepCopy();
            for (int at = 0; at < Math.min(parts.size(), expected.getAsJsonArray().size()); at++) {
                parts.set(at, named(parts.get(at), expected.getAsJsonArray().get(at)));
            }
            return parts;
        }
        return found == null ? JsonNull.INSTANCE : found;
    }

    private static JsonObject part(JsonObject fields, String name) {
        return fields.has(name) ? fields.getAsJsonObject(name) : new JsonObject();
    }
}
