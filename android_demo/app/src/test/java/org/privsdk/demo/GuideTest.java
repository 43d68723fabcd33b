package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import com.example.Gateway;
import com.example.Speech;
import java.io.IOException;
import java.util.Arrays;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Features;
import org.privsdk.Samples;
import org.privsdk.android.Phone;
import org.privsdk.study.MockServer;
import org.robolectric.RobolectricTestRunner;

/** Runs the Java snippets of docs/reference/android.md, which test.sh has compiled. */
@RunWith(RobolectricTestRunner.class)
public class GuideTest {
    @Test
    public void aBaselineFillsAcrossCallsAndThenGivesAChange() {
        Phone phone = new Phone().permitted();
        for (int session = 0; session < 3; session++) {
            assertNull(Speech.follow(phone.app));
        }
        assertFalse(Speech.follow(phone.app).unusual());
    }

    @Test
    public void theGatewayRenewsItsTokenAndShowsItToNoOtherHost() throws IOException {
        Phone phone = new Phone().permitted();
        try (MockServer server = new MockServer(() -> System.currentTimeMillis() / 1000)) {
            phone.study.setTransport(new Gateway("127.0.0.1", renew -> renew ? "fresh" : "stale"));
            Phone.await(phone.study.join(phone.link(server.port()), false));
            phone.runTask(Phone.READ);
            server.appTokens.clear();
            server.script.add("401 expired");
            phone.upload();
            assertEquals(0, phone.study.device().status().queued());
            assertEquals(Arrays.asList("stale", "fresh"), server.appTokens.subList(0, 2));

            server.appTokens.clear();
            phone.study.setTransport(new Gateway("study.example.org", renew -> "secret"));
            phone.runTask(Phone.READ);
            phone.upload();
            assertTrue(phone.study.device().status().queued() == 0 && server.appTokens.isEmpty());
        }
    }

    @Test
    public void bothWaysGiveTheSameVectors() {
        DemoApp app = (DemoApp) new Phone().allowed(false).app;
        Features heard = Speech.record(app);
        Features given = Speech.fromSamples(app, Samples.HELLO.floats(), Samples.HELLO.rate);
        assertTrue(given.vectors().length > 10);
        for (int index = 0; index < given.vectors().length; index++) {
            assertEquals(given.starts()[index], heard.starts()[index], 0);
            assertEquals(given.vectors()[index][0], heard.vectors()[index][0], 0);
        }
    }
}
