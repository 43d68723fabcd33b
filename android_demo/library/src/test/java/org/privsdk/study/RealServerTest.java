package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.util.HashMap;
import java.util.Map;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.Reason;
import org.privsdk.Samples;
import org.privsdk.StudyServer;

public class RealServerTest {
    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    @Test
    public void speechReachesTheExportAndWithdrawalDeletesIt() throws Exception {
        Examples.Time time = new Examples.Time();
        time.now = System.currentTimeMillis() / 1000 / Examples.DAY * Examples.DAY - Examples.DAY / 2;
        try (StudyServer server = new StudyServer(folder.newFolder().toPath());
                Extractor extractor = Extractor.load(Samples.model("default"))) {
            Device device = new Device(folder.newFolder().toPath(), extractor.card(), time);
            device.enrol(Link.parse(server.link));
            Features speech = extractor.extract(Samples.HELLO.floats(), Samples.HELLO.rate);
            device.add(speech, "read");
            device.add(extractor.stream(16_000).flush().because(Reason.PAUSED), "vowel");
            // The server accepts a record that is more private than it asks for.
            device.setPrivacy(1, 10);
            device.add(speech, null);
            time.now = System.currentTimeMillis() / 1000;
            assertEquals(3, device.sync().sent());

            Map<String, Map<String, String>> byTask = new HashMap<>();
            server.export().forEach(row -> byTask.put(row.get("task"), row));
            assertEquals(extractor.assess(speech).score(), Double.parseDouble(byTask.get("read").get("score")), 0.1);
            assertEquals("paused", byTask.get("vowel").get("reason"));
            assertEquals(1, Double.parseDouble(byTask.get("").get("epsilon")), 0);

            device.withdraw();
            assertEquals(Sync.Outcome.NOT_ENROLLED, device.sync().outcome());
            assertTrue(server.export().isEmpty());
        }
    }
}
