package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import com.example.Speech;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Features;
import org.privsdk.Samples;
import org.privsdk.android.Phone;
import org.robolectric.RobolectricTestRunner;

/** Runs the Java snippet of docs/reference/android.md, which test.sh has compiled. */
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
