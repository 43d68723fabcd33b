package org.privsdk.android;

import android.content.Context;
import android.content.res.AssetManager;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Set;
import java.util.TreeSet;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.PrivsdkException;

/** The model folders under {@code assets/privsdk}: those of the Python package, and any that an app adds. */
public final class BundledModels {
    private static final String ROOT = "privsdk";
    private static final String NAMES = "names.json";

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

    private static String find(AssetManager assets, String nameOrId) {
        try {
            String text = new String(read(assets, ROOT + "/" + NAMES), StandardCharsets.UTF_8);
            JsonObject names = JsonParser.parseString(text).getAsJsonObject();
            Set<String> choices = new TreeSet<>();
            for (String entry : assets.list(ROOT)) {
                choices.add(entry.split("/")[0]);
            }
            choices.remove(NAMES);
            choices.addAll(names.keySet());
            if (!choices.contains(nameOrId)) {
                throw new PrivsdkException(nameOrId + ": this app has no such model; it has " + choices);
            }
            return ROOT + "/" + (names.has(nameOrId) ? names.get(nameOrId).getAsString() : nameOrId);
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
