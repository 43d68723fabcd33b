package org.privsdk;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import java.lang.management.ManagementFactory;
import java.nio.file.Paths;
import javax.management.JMException;
import javax.management.ObjectName;

/**
 * Streams an hour of speech, and prints the windows kept and the growth of the heap and of the process, in kB.
 * With the argument "leak" it leaves the smallest possible tensor open for each window.
 */
final class Hour {
    private static final int WARM_UP_SECONDS = 600;

    public static void main(String[] arguments) throws OrtException, JMException {
        boolean leak = arguments[0].equals("leak");
        try (Extractor extractor = Extractor.load(Samples.model("default"))) {
            SpeechStream stream = extractor.stream(Extractor.SAMPLE_RATE);
            residentKilobytes();
            listen(stream, WARM_UP_SECONDS, false);
            long heap = heapKilobytes();
            long resident = residentKilobytes();
            long windows = listen(stream, WARM_UP_SECONDS + 3600, leak);
            System.out.println(windows + " " + (heapKilobytes() - heap) + " " + (residentKilobytes() - resident));
        }
    }

    private static long listen(SpeechStream stream, int untilSeconds, boolean leak) throws OrtException {
        long windows = 0;
        Features features;
        do {
            features = stream.push(Samples.HELLO.pcm, Samples.HELLO.pcm.length);
            windows += features.vectors().length;
            for (int window = 0; leak && window < features.vectors().length; window++) {
                OnnxTensor.createTensor(OrtEnvironment.getEnvironment(), 0f);
            }
        } while (features.secondsHeard() < untilSeconds);
        return windows;
    }

    private static long heapKilobytes() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() / 1024;
    }

    private static long residentKilobytes() throws JMException {
        // Otherwise a small leak hides in what malloc has kept from loading the model.
        ManagementFactory.getPlatformMBeanServer()
                .invoke(new ObjectName("com.sun.management:type=DiagnosticCommand"), "systemTrimNativeHeap", null, null);
        String status = Samples.text(Paths.get("/proc/self/status"));
        return Long.parseLong(status.replaceAll("(?s).*RssAnon:\\s*(\\d+).*", "$1"));
    }
}
