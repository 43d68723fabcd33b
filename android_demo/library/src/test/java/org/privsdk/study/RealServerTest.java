package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import org.junit.AfterClass;
import org.junit.BeforeClass;
import org.junit.ClassRule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.Measures;
import org.privsdk.Reason;
import org.privsdk.Samples;
import org.privsdk.StudyServer;
import org.privsdk.TaskKind;

public class RealServerTest {
    @ClassRule
    public static final TemporaryFolder FOLDER = new TemporaryFolder();

    private static StudyServer server;

    private final Examples.Time time = new Examples.Time();

    @BeforeClass
    public static void start() throws Exception {
        server = new StudyServer(FOLDER.newFolder().toPath());
    }

    @AfterClass
    public static void stop() {
        server.close();
    }

    @Test
    public void aPeriodOfChangeWithNoiseReachesTheExport() throws Exception {
        StudyServer.Enrolment enrolment =
                server.enrol("--level", "change", "--epsilon", "1", "--budget", "30", "--period-hours", "24");
        Link link = Link.parse(enrolment.link);
        time.now = System.currentTimeMillis() / 1000 - Examples.DAY;
        try (Measures measures = Samples.allMeasures()) {
            Device device = Device.forChange(FOLDER.newFolder().toPath(), measures, time);
            assertEquals(30, device.preview(link).records());
            device.enrol(link, Description.fetch(link));
            device.addSession(measures.measure(Samples.HELLO.floats(), Samples.HELLO.rate, TaskKind.READING), "reading");
            time.now += Examples.DAY;
            assertEquals(1, device.sync().sent());
            assertEquals(1, Double.parseDouble(enrolment.export().get(0).get("epsilon")), 0);
        }
    }

    @Test
    public void studiesOfBothKindsTakeTheRecordsOfConvertedModels() throws Exception {
        Path converted = Paths.get(System.getProperty("privsdk.parity"), "mobile");
        float[] hello = Samples.HELLO.floats();
        time.now = System.currentTimeMillis() / 1000;
        try (Extractor original = Extractor.load(Samples.model("default"));
                Extractor extractor = Extractor.load(converted.resolve(original.card().id()))) {
            StudyServer.Enrolment enrolment = server.enrol("--level", "unordered");
            Device device = new Device(FOLDER.newFolder().toPath(), extractor.card(), time);
            device.enrol(Link.parse(enrolment.link));
            device.add(extractor.extract(hello, Samples.HELLO.rate), "read");
            device.flush();
            assertEquals(1, device.sync().sent());
            assertEquals(original.assess(original.extract(hello, Samples.HELLO.rate)).score(),
                    Double.parseDouble(enrolment.export().get(0).get("score")), 0.1);
        }
        try (Measures original = Samples.allMeasures(); Measures measures = Measures.load(converted.resolve(original.id()))) {
            StudyServer.Enrolment enrolment = server.enrol("--level", "measures");
            Link link = Link.parse(enrolment.link);
            Device device = Device.forChange(FOLDER.newFolder().toPath(), measures, time);
            device.enrol(link, Description.fetch(link));
            device.addSession(measures.measure(hello, Samples.HELLO.rate, TaskKind.READING), "reading");
            assertEquals(1, device.sync().sent());
            assertEquals(original.measure(hello, Samples.HELLO.rate, TaskKind.READING).values().get("pitch"),
                    Double.parseDouble(enrolment.export().get(0).get("pitch")), 0.1);
        }
    }

    @Test
    public void speechReachesTheExportAndWithdrawalDeletesIt() throws Exception {
        time.now = System.currentTimeMillis() / 1000 / Examples.DAY * Examples.DAY - Examples.DAY / 2;
        try (Extractor extractor = Extractor.load(Samples.model("default"))) {
            StudyServer.Enrolment enrolment = server.enrol("--level", "unordered");
            Device device = new Device(FOLDER.newFolder().toPath(), extractor.card(), time);
            device.enrol(Link.parse(enrolment.link));
            Features speech = extractor.extract(Samples.HELLO.floats(), Samples.HELLO.rate);
            device.add(speech, "read");
            device.add(extractor.stream(16_000).flush().because(Reason.PAUSED), "vowel");
            // The server accepts a record that is more private than it asks for.
            device.setPrivacy(1, 10);
            device.add(speech, null);
            time.now = System.currentTimeMillis() / 1000;
            assertEquals(3, device.sync().sent());

            Map<String, Map<String, String>> byTask = new HashMap<>();
            enrolment.export().forEach(row -> byTask.put(row.get("task"), row));
            assertEquals(extractor.assess(speech).score(), Double.parseDouble(byTask.get("read").get("score")), 0.1);
            assertEquals("paused", byTask.get("vowel").get("reason"));
            assertEquals(1, Double.parseDouble(byTask.get("").get("epsilon")), 0);

            device.withdraw();
            assertEquals(Sync.Outcome.NOT_ENROLLED, device.sync().outcome());
            assertTrue(enrolment.export().isEmpty());
        }
    }
}
