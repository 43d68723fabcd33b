package org.privsdk.demo;

import android.content.Context;
import android.content.Intent;
import android.content.IntentFilter;
import android.os.BatteryManager;
import com.google.gson.JsonObject;
import java.util.DoubleSummaryStatistics;

/** The battery's drain over one phase. Makers differ in the units and the sign that they report. */
final class Drain {
    // With its screen on, a phone draws 20 mA to 5 A, holds 0.1 to 20 Ah, and has 3 to 9 V: no two units overlap.
    private static final double MOST_MILLIAMPS = 10_000;
    private static final double MOST_MILLIAMP_HOURS = 30_000;
    private static final double MOST_VOLTS = 100;

    private final Context context;
    private final BatteryManager battery;
    private final DoubleSummaryStatistics currents = new DoubleSummaryStatistics();
    private final DoubleSummaryStatistics volts = new DoubleSummaryStatistics();
    private final int chargeBefore;
    private boolean charging;

    Drain(Context context) {
        this.context = context;
        battery = context.getSystemService(BatteryManager.class);
        chargeBefore = battery.getIntProperty(BatteryManager.BATTERY_PROPERTY_CHARGE_COUNTER);
    }

    void sample() {
        int current = battery.getIntProperty(BatteryManager.BATTERY_PROPERTY_CURRENT_NOW);
        if (isReading(current)) {
            currents.accept(Math.abs(current));
        }
        Intent state = context.registerReceiver(null, new IntentFilter(Intent.ACTION_BATTERY_CHANGED));
        if (state != null) {
            charging |= state.getIntExtra(BatteryManager.EXTRA_PLUGGED, 0) != 0;
            double voltage = state.getIntExtra(BatteryManager.EXTRA_VOLTAGE, 0);
            while (voltage > MOST_VOLTS) {
                voltage /= 1000;
            }
            if (voltage > 0) {
                volts.accept(voltage);
            }
        }
    }

    /** A reading on a charger means nothing, so one moment on it voids the phase. */
    void report(JsonObject phase) {
        Double milliamps = null;
        if (!charging && currents.getCount() > 0) {
            milliamps = currents.getAverage() / (currents.getAverage() > MOST_MILLIAMPS ? 1000 : 1);
        }
        int chargeAfter = battery.getIntProperty(BatteryManager.BATTERY_PROPERTY_CHARGE_COUNTER);
        Double used = null;
        if (!charging && isReading(chargeBefore) && isReading(chargeAfter)) {
            used = (chargeBefore - chargeAfter) / (chargeBefore > MOST_MILLIAMP_HOURS ? 1000.0 : 1);
        }
        phase.addProperty("charging", charging);
        phase.addProperty("current_ma", milliamps);
        phase.addProperty("power_mw", milliamps == null || volts.getCount() == 0 ? null : milliamps * volts.getAverage());
        phase.addProperty("charge_used_mah", used);
    }

    /** Both values mean that the phone has no such gauge. */
    private static boolean isReading(int value) {
        return value != 0 && value != Integer.MIN_VALUE;
    }
}
