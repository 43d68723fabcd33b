package org.privsdk;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A model folder's card and graphs: as ONNX, or in ORT format from a folder that {@code privsdk mobile} converted.
 * That folder only states which originals it came from, so it is as trustworthy as the app that holds it.
 */
final class ModelFiles {
    static final String WAY_OUT = "copy or export the model again";
    private static final String CONVERSION_FILE = "mobile.json";

    final String name;
    private final Extractor.Folder folder;
    /** By each original graph's file name, or null if the graphs are the originals. */
    private final @Nullable JsonObject converted;

    ModelFiles(Extractor.Folder folder, String name) {
        this.folder = folder;
        this.name = name;
        converted = has(CONVERSION_FILE) ? card(CONVERSION_FILE, 1, ModelFiles::conversion) : null;
    }

    static Extractor.Folder in(Path folder) {
        return fileName -> Files.readAllBytes(folder.resolve(fileName));
    }

    <T> T card(String fileName, int newestVersion, Function<JsonObject, T> reader) {
        return Card.parse(new String(read(fileName), StandardCharsets.UTF_8), name + "/" + fileName, newestVersion, reader);
    }

    /** Returns the SHA-256 of the original graph, for its card to be checked against. */
    String digest(String stem) {
        return converted == null ? Sha256.hex(content(stem)) : stated(stem, "source_sha256");
    }

    /** Opens the graph, if its original has this SHA-256. */
    Graph open(String stem, @Nullable String digest) {
        byte[] content = content(stem);
        String found = Sha256.hex(content);
        boolean matches = converted == null
                ? found.equals(digest)
                : found.equals(stated(stem, "sha256")) && digest(stem).equals(digest);
        if (!matches) {
            throw new PrivsdkException(name + "/" + fileOf(stem) + ": does not match its card; " + WAY_OUT);
        }
        return new Graph(content, name + "/" + fileOf(stem));
    }

    private static JsonObject conversion(JsonObject fields) {
        JsonObject graphs = Card.section(fields, "graphs");
        for (String file : graphs.keySet()) {
            for (String sum : new String[] {"sha256", "source_sha256"}) {
                Card.require(Card.text(Card.section(graphs, file), sum).matches("[0-9a-f]{64}"), sum + " is malformed");
            }
        }
        return graphs;
    }

    private String stated(String stem, String field) {
        if (!converted.has(stem + ".onnx")) {
            throw new PrivsdkException(name + "/" + CONVERSION_FILE + ": lacks " + stem + "; run `privsdk mobile` again");
        }
        return Card.text(Card.section(converted, stem + ".onnx"), field);
    }

    private String fileOf(String stem) {
        return stem + (converted == null ? ".onnx" : ".ort");
    }

    private byte[] content(String stem) {
        return read(fileOf(stem));
    }

    private boolean has(String fileName) {
        try {
            return folder.read(fileName) != null;
        } catch (IOException | RuntimeException absent) {
            return false;
        }
    }

    private byte[] read(String fileName) {
        try {
            return folder.read(fileName);
        } catch (IOException error) {
            throw new PrivsdkException(name + "/" + fileName + ": cannot be read; " + WAY_OUT, error);
        }
    }
}
