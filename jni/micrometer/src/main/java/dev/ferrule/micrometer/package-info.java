/**
 * Reports Ferrule's statistics to Micrometer. See {@link dev.ferrule.micrometer.FerruleMetrics}.
 */
@NullMarked
package dev.ferrule.micrometer;

import org.jspecify.annotations.NullMarked;
