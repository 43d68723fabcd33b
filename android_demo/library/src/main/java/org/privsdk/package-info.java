/** From audio to vectors and measures, in plain Java. Nothing is null unless it is marked {@code Nullable}. */
@NullMarked
package org.privsdk;

import org.jspecify.annotations.NullMarked;
