package org.privsdk.android;

import android.content.Context;
import android.content.res.AssetManager;
import com.google.gson.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.SpeakerModel;

/** The model folders under {@code assets/privsdk}: those that an app depends on, and any that it adds. */
public final class BundledModels {
    private static final String ROOT = "privsdk";
    private static final String NAMES = "names.json";
    private static final String MEASURES = ROOT + "/measures-1";
    private static final String SPEAKER_MODEL = ROOT + "/voice-1";

    private BundledModels() {}

    /** Loads a model by its name, such as "default", or by its id. Call it off the main thread. */
    public static Extractor load(Context context, String nameOrId) {
        AssetManager assets = context.getAssets();
        String folder = find(assets, nameOrId);
        return Extractor.load(fileName -> read(assets, folder + "/" + fileName), folder);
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

    /** Loads the measures, which the library always carries. Their graphs are opened when first needed. */
    public static Measures measures(Context context) {
        AssetManager assets = context.getAssets();
        return Measures.load(fileName -> read(assets, MEASURES + "/" + fileName), MEASURES);
    }

    /** Loads the speaker model, which the library always carries. Call it off the main thread. */
    public static SpeakerModel speakerModel(Context context) {
        AssetManager assets = context.getAssets();
        return SpeakerModel.load(fileName -> read(assets, SPEAKER_MODEL + "/" + fileName), SPEAKER_MODEL);
    }

    /** Returns the names and ids of the models that this app carries. */
    public static Set<String> available(Context context) {
        return folders(context.getAssets()).keySet();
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
            for (String entry : assets.list(ROOT)) {
                String id = entry.split("/")[0];
                if (Arrays.asList(assets.list(ROOT + "/" + id)).contains("model.json")) {
                    folders.put(id, ROOT + "/" + id);
                }
            }
            String text = new String(read(assets, ROOT + "/" + NAMES), StandardCharsets.UTF_8);
            JsonParser.parseString(text).getAsJsonObject().asMap().forEach((name, id) -> {
                if (folders.containsKey(id.getAsString())) {
                    folders.put(name, folders.get(id.getAsString()));
                }
            });
            return folders;
        } catch (IOException error) {
            throw new PrivsdkException("assets/" + ROOT + " is missing; depend on the AAR, not its jar alone", error);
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
