package org.privsdk;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.Scanner;
import org.junit.Test;

/** Each run has a JVM of its own, with a small heap that is all resident, so that growth means a native leak. */
public class MemoryTest {
    private static final long HEAP_KILOBYTES = 256;
    private static final long PROCESS_KILOBYTES = 1024;

    @Test
    public void anHourOfStreamingLeaksNothing() throws Exception {
        long[] hour = stream("plain");
        assertTrue("the model ran too seldom to show a leak", hour[0] > 4000);
        assertTrue("the heap grew", hour[1] < HEAP_KILOBYTES);
        assertTrue("the process grew", hour[2] < PROCESS_KILOBYTES);
    }

    @Test
    public void anUnclosedTensorWouldShow() throws Exception {
        assertTrue(stream("leak")[2] > PROCESS_KILOBYTES);
    }

    private static long[] stream(String mode) throws IOException, InterruptedException {
        Process hour = new ProcessBuilder(
                        System.getProperty("java.home") + "/bin/java",
                        "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
                        "-Djava.library.path=" + System.getProperty("java.library.path"),
                        "-Dprivsdk.repository=" + Samples.REPOSITORY,
                        "-cp", System.getProperty("java.class.path"),
                        Hour.class.getName(), mode)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        assertEquals(0, hour.waitFor());
        try (Scanner figures = new Scanner(hour.getInputStream(), "UTF-8")) {
            long[] read = {figures.nextLong(), figures.nextLong(), figures.nextLong()};
            System.out.printf("%nan hour (%s): %d windows, heap %+d kB, process %+d kB ", mode, read[0], read[1], read[2]);
            return read;
        }
    }
}
