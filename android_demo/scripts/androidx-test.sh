#!/usr/bin/env bash
# Write the classes of androidx.test that Robolectric calls, into the given folder.
# The real ones are only in Google's repository. They tell Espresso of lifecycle changes, so empty ones do.
set -euo pipefail
folder=$1

imports="android.app.* android.content.Intent android.os.Bundle androidx.test.runner.intent.* androidx.test.runner.lifecycle.*"
while read -r package kind name body; do
    mkdir -p "$folder/androidx/test/${package//.//}"
    {
        echo "package androidx.test.$package;"
        (set -f; printf 'import %s;\n' $imports)
        echo "public $kind $name $body"
    } > "$folder/androidx/test/${package//.//}/$name.java"
done << 'CLASSES'
platform.app class InstrumentationRegistry { public static void registerInstance(Instrumentation it, Bundle with) {} }
runner.intent interface IntentMonitor {}
runner.intent class IntentMonitorRegistry { public static void registerInstance(IntentMonitor it) {} }
runner.intent class IntentStubberRegistry { public static boolean isLoaded() { return false; } }
runner.lifecycle enum Stage { PRE_ON_CREATE, CREATED, STARTED, RESUMED, PAUSED, STOPPED, RESTARTED, DESTROYED }
runner.lifecycle enum ApplicationStage { PRE_ON_CREATE, CREATED }
runner.lifecycle interface ActivityLifecycleMonitor {}
runner.lifecycle interface ApplicationLifecycleMonitor {}
runner.lifecycle class ActivityLifecycleMonitorRegistry { public static void registerInstance(ActivityLifecycleMonitor it) {} }
runner.lifecycle class ApplicationLifecycleMonitorRegistry { public static void registerInstance(ApplicationLifecycleMonitor it) {} }
internal.runner.intent class IntentMonitorImpl implements IntentMonitor { public void signalIntent(Intent it) {} }
internal.runner.lifecycle class ActivityLifecycleMonitorImpl implements ActivityLifecycleMonitor { public void signalLifecycleChange(Stage to, Activity it) {} }
internal.runner.lifecycle class ApplicationLifecycleMonitorImpl implements ApplicationLifecycleMonitor { public void signalLifecycleChange(Application it, ApplicationStage to) {} }
CLASSES
