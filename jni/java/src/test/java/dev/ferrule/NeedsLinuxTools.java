package dev.ferrule;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.condition.DisabledIfEnvironmentVariable;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** Marks a test that needs Linux's own tools or limits, without an emulator. */
@Retention(RetentionPolicy.RUNTIME)
@EnabledOnOs(OS.LINUX)
@DisabledIfEnvironmentVariable(named = "FERRULE_TEST_EMULATOR", matches = ".+")
@interface NeedsLinuxTools {}
