import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.privsdk.Extractor;
import org.privsdk.MeasureStream;
import org.privsdk.Measures;
import org.privsdk.SpeakerModel;
import org.privsdk.SpeechStream;
import org.privsdk.TaskKind;
import org.privsdk.Voice;
import org.privsdk.VoiceSample;

/**
 * Answers each line {@code FEATURE RATE CHUNK PATH} with the thread's CPU seconds, and how many vectors or measures
 * came out. The file is little-endian float32, and a chunk of 0 is all of it. The first file for {@code voice} enrols.
 */
public final class Speed {
    private final Path models;
    private final Extractor extractor;
    private final Measures measures;
    private Voice voice;

    private Speed(Path models) throws IOException {
        this.models = models;
        String names = new String(Files.readAllBytes(models.resolve("names.json")), StandardCharsets.UTF_8);
        extractor = Extractor.load(models.resolve(JsonParser.parseString(names).getAsJsonObject().get("default").getAsString()));
        int newest = 1;
        while (Files.exists(models.resolve("measures-" + (newest + 1)))) {
            newest++;
        }
        measures = Measures.load(models.resolve("measures-" + newest));
    }

    public static void main(String[] arguments) throws IOException {
        Speed speed = new Speed(Paths.get(arguments[0]));
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ", 4);
            System.out.println(speed.answer(words[0], Integer.parseInt(words[1]), chunks(words[3], Integer.parseInt(words[2]))));
        }
    }

    private static List<float[]> chunks(String path, int size) throws IOException {
        FloatBuffer samples = ByteBuffer.wrap(Files.readAllBytes(Paths.get(path))).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
        List<float[]> chunks = new ArrayList<>();
        while (samples.hasRemaining()) {
            float[] chunk = new float[size == 0 ? samples.remaining() : Math.min(size, samples.remaining())];
            samples.get(chunk);
            chunks.add(chunk);
        }
        return chunks;
    }

    private String answer(String feature, int rate, List<float[]> chunks) {
        if (feature.equals("voice") && voice == null) {
            SpeakerModel model = SpeakerModel.load(models.resolve("voice-1"));
            VoiceSample sample = model.stream(rate);
            chunks.forEach(sample::push);
            voice = Voice.enrol(model, sample.flush());
        }
        long began = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        long count = feature.equals("vectors") ? extract(rate, chunks) : measure(feature, rate, chunks);
        return (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - began) / 1e9 + " " + count;
    }

    private long extract(int rate, List<float[]> chunks) {
        SpeechStream stream = extractor.stream(rate);
        return chunks.stream().mapToLong(chunk -> stream.push(chunk).vectors().length).sum() + stream.flush().vectors().length;
    }

    private long measure(String feature, int rate, List<float[]> chunks) {
        TaskKind kind = feature.equals("vowel") ? TaskKind.VOWEL : TaskKind.SPEECH;
        MeasureStream stream = measures.stream(rate, kind, feature.equals("voice") ? voice : null, true);
        chunks.forEach(stream::push);
        return stream.flush().values().values().stream().filter(Objects::nonNull).count();
    }
}
