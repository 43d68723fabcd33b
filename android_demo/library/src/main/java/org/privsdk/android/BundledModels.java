package org.privsdk.android;

import android.content.Context;
import android.content.res.AssetManager;
import com.google.gson.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.SpeakerModel;

/** The model folders under {@code assets/privsdk}: those that an app depends on, and any that it adds. */
public final class BundledModels {
    private static final String ROOT = "privsdk";
    private static final String NAMES = "names.json";
    private static final String SPEAKER_MODEL = ROOT + "/voice-1";
    private static final String MISSING = "assets/" + ROOT + " is missing; depend on the AAR, not its jar alone";

    private BundledModels() {}

    /** Loads a model by its name, such as "default", or by its id. Call it off the main thread. */
    public static Extractor load(Context context, String nameOrId) {
        String path = find(context.getAssets(), nameOrId);
        return Extractor.load(folder(context, path), path);
    }

    /** Reads a model's card without loading the model, and so without checking its hash. */
    public static Card card(Context context, String nameOrId) {
        String path = find(context.getAssets(), nameOrId) + "/model.json";
        try {
            return Card.parse(new String(read(context.getAssets(), path), StandardCharsets.UTF_8), path);
        } catch (IOException error) {
            throw new PrivsdkException(path + ": cannot be read; add it to the app's assets", error);
        }
    }

    /**
     * Loads the newest measures, {@link Measures#withEarlier with the earlier ones}, so that saved baselines and running
     * studies go on. The library always carries them all, and opens their graphs when first needed.
     */
    public static Measures measures(Context context) {
        return ids(context.getAssets(), "measures.json").stream()
                .sorted(Comparator.comparing(String::length).thenComparing(Comparator.naturalOrder()).reversed())
                .map(id -> measures(context, id))
                .reduce(Measures::withEarlier)
                .orElseThrow(() -> new PrivsdkException(MISSING));
    }

    /** Loads one version, such as "measures-2". It takes less time than measuring with all. */
    public static Measures measures(Context context, String id) {
        return Measures.load(folder(context, ROOT + "/" + id), ROOT + "/" + id);
    }

    /** Loads the speaker model, which the library always carries. Call it off the main thread. */
    public static SpeakerModel speakerModel(Context context) {
        return SpeakerModel.load(folder(context, SPEAKER_MODEL), SPEAKER_MODEL);
    }

    /** Returns the names and ids of the models that this app carries. */
    public static Set<String> available(Context context) {
        return folders(context.getAssets()).keySet();
    }

    /** Returns a folder among the app's assets, such as "privsdk/sealed-5". */
    public static Extractor.Folder folder(Context context, String path) {
        AssetManager assets = context.getAssets();
        return fileName -> read(assets, path + "/" + fileName);
    }

    private static String find(AssetManager assets, String nameOrId) {
        Map<String, String> folders = folders(assets);
        if (!folders.containsKey(nameOrId)) {
            throw new PrivsdkException(nameOrId + ": this app has no such model; it has " + folders.keySet());
        }
        return folders.get(nameOrId);
    }

    private static Map<String, String> folders(AssetManager assets) {
        try {
            Map<String, String> folders = new TreeMap<>();
            ids(assets, "model.json").forEach(id -> folders.put(id, ROOT + "/" + id));
            String text = new String(read(assets, ROOT + "/" + NAMES), StandardCharsets.UTF_8);
            JsonParser.parseString(text).getAsJsonObject().asMap().forEach((name, id) -> {
                if (folders.containsKey(id.getAsString())) {
                    folders.put(name, folders.get(id.getAsString()));
                }
            });
            return folders;
        } catch (IOException error) {
            throw new PrivsdkException(MISSING, error);
        }
    }

    private static Set<String> ids(AssetManager assets, String cardFile) {
        try {
            Set<String> ids = new TreeSet<>();
            for (String entry : assets.list(ROOT)) {
                String id = entry.split("/")[0];
                if (Arrays.asList(assets.list(ROOT + "/" + id)).contains(cardFile)) {
                    ids.add(id);
                }
            }
            return ids;
        } catch (IOException error) {
            throw new PrivsdkException(MISSING, error);
        }
    }

    private static byte[] read(AssetManager assets, String path) throws IOException {
        try (InputStream input = assets.open(path)) {
            ByteArrayOutputStream content = new ByteArrayOutputStream();
            byte[] block = new byte[8192];
            for (int count = input.read(block); count >= 0; count = input.read(block)) {
                content.write(block, 0, count);
            }
            return content.toByteArray();
        }
    }
}
