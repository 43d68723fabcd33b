/** A study's link, records, queue and upload, in plain Java. */
@NullMarked
package org.privsdk.study;

import org.jspecify.annotations.NullMarked;
