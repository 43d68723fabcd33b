package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import com.example.Voice;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Features;
import org.privsdk.Samples;
import org.robolectric.RobolectricTestRunner;

/** Runs the snippet of docs/android.md, which test.sh has compiled. */
@RunWith(RobolectricTestRunner.class)
public class GuideTest {
    @Test
    public void bothWaysGiveTheSameVectors() {
        DemoApp app = new Phone().allowed(false).app;
        Features heard = Voice.record(app);
        Features given = Voice.fromSamples(app, Samples.HELLO.floats(), Samples.HELLO.rate);
        assertTrue(given.vectors().length > 10);
        for (int index = 0; index < given.vectors().length; index++) {
            assertEquals(given.starts()[index], heard.starts()[index], 0);
            assertEquals(given.vectors()[index][0], heard.vectors()[index][0], 0);
        }
    }
}
