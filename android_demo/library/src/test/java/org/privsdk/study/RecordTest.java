package org.privsdk.study;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.privsdk.study.Examples.CARD;
import static org.privsdk.study.Examples.NOISY_LINK;
import static org.privsdk.study.Examples.lines;
import static org.privsdk.study.Examples.table;

import com.google.gson.JsonObject;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import org.junit.Test;
import org.privsdk.PrivsdkException;

/** Records and links, against the fixtures that Python reads and writes. */
public class RecordTest {
    private static final Map<String, JsonObject> CASES = new HashMap<>();

    static {
        lines("records.jsonl").forEach(each -> CASES.put(each.get("name").getAsString(), each));
    }

    @SuppressWarnings("serial")
    private static final class Halfway extends Random {
        @Override
        public double nextDouble() {
            return 0.5;
        }
    }

    @Test
    public void versionOneIsRead() {
        assertEquals(6, CASES.size());
        for (JsonObject each : CASES.values()) {
            assertArrayEquals(table(each.get("values")), Examples.rows(each.get("record").toString()));
        }
    }

    @Test
    public void versionOneIsWritten() {
        for (JsonObject each : CASES.values()) {
            JsonObject expected = each.getAsJsonObject("record");
            double[][] levels = table(each.get("levels"));
            double[] starts = new double[levels.length];
            for (int index = 0; index < starts.length; index++) {
                starts[index] = each.getAsJsonArray("windows").get(index).getAsInt() * PeriodBuffer.HOP_SECONDS;
            }
            String task = expected.has("task") ? expected.get("task").getAsString() : null;
            PeriodBuffer buffer = new PeriodBuffer(Examples.START, task, 2);
            buffer.count(levels, "no speech");
            buffer.keep(new Matrix("uint3", levels), starts);
            RecordMaker maker = new RecordMaker(CARD, 24, new Halfway());
            JsonObject written;
            if (expected.has("noise")) {
                written = maker.noisy(buffer, 500, 2);
                written.add("vectors", new Matrix("int32", table(each.get("values"))).toJson());
            } else {
                written = maker.release(buffer, Level.of(expected.get("level").getAsString())).get(0);
            }
            written.add("id", expected.get("id"));
            assertEquals(expected, Json.parse(written.toString()));
        }
    }

    @Test
    public void aLinkIsReadAsMailDeliversIt() {
        Link link = Link.parse("<" + NOISY_LINK.replace("&", "\r\n &amp;") + ">.");
        assertEquals("https://study.example.org:8443/voice", link.server());
        assertEquals("Café & voice", link.studyName());
        assertEquals(0.5, link.epsilon(), 0);
        assertEquals(15, link.budget(), 0);
        assertEquals(600, link.everySeconds());
    }

    @Test
    public void onlyValidAndSecureLinksAreTaken() {
        for (JsonObject change : lines("link-changes.jsonl")) {
            String text = NOISY_LINK.replace(change.get("from").getAsString(), change.get("to").getAsString());
            if (change.get("valid").getAsBoolean()) {
                assertEquals(Link.parse(NOISY_LINK).token, Link.parse(text).token);
            } else {
                assertFalse(assertThrows(text, PrivsdkException.class, () -> Link.parse(text)).getMessage().contains("Zk3"));
            }
        }
    }
}
