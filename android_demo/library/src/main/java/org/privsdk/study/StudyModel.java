package org.privsdk.study;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.PrivsdkException;

/** A study's model that the app does not carry. It comes from the study's server, and must match the link's hash. */
public final class StudyModel {
    private static final int MAX_FILE_BYTES = 64 << 20;
    /** The card is written last, so a folder that has one is complete. */
    private static final String[] FILES = {"extractor.onnx", "head.onnx", "model.json"};

    private StudyModel() {}

    /** Returns the model's folder under {@code models}, or null if it has not been fetched. */
    public static @Nullable Path find(Link link, Path models) {
        Path folder = models.resolve(link.modelHash());
        return Files.exists(folder.resolve("model.json")) ? folder : null;
    }

    /** Reads the card in a fetched folder, without loading the model. */
    public static Card card(Path folder) {
        Path file = folder.resolve("model.json");
        try {
            return Card.parse(Disk.read(file), file.toString());
        } catch (IOException error) {
            throw new PrivsdkException(file + ": cannot be read (" + error + "); check the disk", error);
        }
    }

    /** Returns the model's folder under {@code models}, which it first fills if need be. It blocks. */
    public static Path fetch(Link link, Path models) {
        return fetch(link, models, Transport.HTTP);
    }

    public static synchronized Path fetch(Link link, Path models, Transport transport) {
        Path folder = models.resolve(link.modelHash());
        if (find(link, models) != null) {
            return folder;
        }
        Map<String, byte[]> files = new HashMap<>();
        String name = link.server() + "/v1/model";
        Extractor.Folder server = file -> {
            // The link's hash cannot prove a converted graph, so only the originals are taken from a server.
            if (!Arrays.asList(FILES).contains(file)) {
                throw new NoSuchFileException(file);
            }
            return files.computeIfAbsent(
                    file, absent -> new Client(link, transport).download("model/" + file, MAX_FILE_BYTES).content);
        };
        try {
            // Check the card against the link's hash first. Loading then checks each graph against the card.
            if (!link.pins(Card.parse(new String(server.read("model.json"), StandardCharsets.UTF_8), name))) {
                throw new PrivsdkException(link.server() + ": its model is not the one in the link; tell the study");
            }
            Extractor.load(server, name).close();
            Files.createDirectories(folder);
            for (String file : FILES) {
                Disk.write(folder.resolve(file), server.read(file));
            }
            return folder;
        } catch (IOException error) {
            throw new PrivsdkException(folder + ": cannot be written (" + error + "); check the disk", error);
        }
    }
}
