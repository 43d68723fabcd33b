/** The microphone, the models among an app's assets, and taking part in a study. */
@NullMarked
package org.privsdk.android;

import org.jspecify.annotations.NullMarked;
