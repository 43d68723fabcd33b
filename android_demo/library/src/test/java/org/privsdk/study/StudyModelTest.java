package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.privsdk.Extractor;
import org.privsdk.PrivsdkException;
import org.privsdk.Samples;

public class StudyModelTest {
    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    @Test
    public void onlyTheLinksOwnModelIsKeptAndItIsFetchedOnce() throws IOException {
        Path models = folder.getRoot().toPath();
        try (MockServer server = new MockServer(() -> 0)) {
            Link link = MockServer.link(Examples.PLAIN_LINK, server.port());
            assertTrue(assertThrows(PrivsdkException.class, () -> StudyModel.fetch(link, models)).getMessage().contains("404"));
            for (String file : new String[] {"model.json", "extractor.onnx", "head.onnx"}) {
                server.files.put("model/" + file, Files.readAllBytes(Examples.FIXTURES.resolve("model/" + file)));
            }
            byte[] head = server.files.put("model/head.onnx", Files.readAllBytes(Samples.model("default").resolve("head.onnx")));
            assertTrue(assertThrows(PrivsdkException.class, () -> StudyModel.fetch(link, models)).getMessage().contains("hash"));
            assertNull(StudyModel.find(link, models));

            server.files.put("model/head.onnx", head);
            // A server's word on a converted graph proves nothing, and so is never read.
            server.files.put("model/mobile.json", new byte[1]);
            Path fetched = StudyModel.fetch(link, models);
            server.files.clear();
            assertEquals(fetched, StudyModel.fetch(link, models));
            try (Extractor extractor = Extractor.load(fetched)) {
                assertEquals(link.modelHash(), extractor.card().hash());
            }
        }
    }
}
