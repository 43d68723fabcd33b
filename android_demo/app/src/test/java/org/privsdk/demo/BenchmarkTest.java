package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.content.Intent;
import android.os.BatteryManager;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.File;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Samples;
import org.privsdk.android.Phone;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;

@RunWith(RobolectricTestRunner.class)
public class BenchmarkTest {
    private final DemoApp app = (DemoApp) new Phone().allowed(false).app;

    @SuppressWarnings("deprecation")
    private void setBattery(int current, int plugged) {
        shadowOf(app.getSystemService(BatteryManager.class))
                .setIntProperty(BatteryManager.BATTERY_PROPERTY_CURRENT_NOW, current);
        app.sendStickyBroadcast(new Intent(Intent.ACTION_BATTERY_CHANGED)
                .putExtra(BatteryManager.EXTRA_PLUGGED, plugged)
                .putExtra(BatteryManager.EXTRA_VOLTAGE, 4000));
    }

    private JsonObject drain(int current, int plugged) {
        setBattery(current, plugged);
        Drain drain = new Drain(app);
        drain.sample();
        JsonObject phase = new JsonObject();
        drain.report(phase);
        return phase;
    }

    private JsonObject startThroughAdb(String model) {
        Intent intent = new Intent()
                .setClassName(app, "org.privsdk.demo.AdbBenchmark")
                .putExtra("run_id", model)
                .putExtra("model", model)
                .putExtra("windows", 20)
                .putExtra("phase_seconds", 1);
        Robolectric.buildActivity(BenchmarkActivity.class).setup().newIntent(intent);
        File file = new File(app.getExternalFilesDir(null), "benchmark-" + model + ".json");
        Phone.await(file::exists);
        return JsonParser.parseString(Samples.text(file.toPath())).getAsJsonObject();
    }

    @Test
    public void adbGetsTheFieldsThatTheDriverIsTestedOn() {
        setBattery(-250_000, 0);
        JsonObject result = startThroughAdb("default");
        String recorded = Samples.text(Samples.REPOSITORY.resolve("tests/benchmarks/fixtures/robolectric.json"));
        String values = ":(\"[^\"]*\"|[-0-9.E]+)";
        assertEquals(
                JsonParser.parseString(recorded).toString().replaceAll(values, ""),
                result.toString().replaceAll(values, ""));
        assertEquals(20, result.getAsJsonObject("latency_ms").get("windows").getAsInt());
    }

    @Test
    public void anUnknownModelIsOneLine() {
        assertTrue(startThroughAdb("absent").get("error").getAsString().contains("no such model"));
    }

    @Test
    public void currentIsReadInEitherUnitAndSignButNotOnACharger() {
        for (int current : new int[] {250, -250, 250_000, -250_000}) {
            assertEquals(1000, drain(current, 0).get("power_mw").getAsDouble(), 1e-9);
        }
        assertTrue(drain(250, BatteryManager.BATTERY_PLUGGED_USB).get("power_mw").isJsonNull());
        assertTrue(drain(Integer.MIN_VALUE, 0).get("power_mw").isJsonNull());
    }
}
