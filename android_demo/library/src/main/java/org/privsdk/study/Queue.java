package org.privsdk.study;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * A file for each record, holding the very bytes that are sent, so a retry resends the same noise.
 * A rejected record gets a note beside it, and takes room until it is retried or discarded.
 */
final class Queue {
    /** What even a small file takes on disk. */
    static final int BLOCK_BYTES = 4096;

    private final Path folder;

    Queue(Path folder) {
        this.folder = folder;
    }

    void put(long position, JsonObject record) throws IOException {
        Disk.write(file(position), record.toString());
    }

    Path file(long position) {
        return folder.resolve(String.format(Locale.ROOT, "%012d.json", position));
    }

    long sizeBytes() throws IOException {
        long size = 0;
        for (Path file : list("*.json")) {
            size += Math.max(BLOCK_BYTES, Files.size(file));
        }
        return size;
    }

    List<Path> waiting() throws IOException {
        List<Path> files = list("*.json");
        files.removeIf(file -> Files.exists(note(file)));
        return files;
    }

    /** Returns the oldest records, at least one. One that is not JSON would spoil every batch, and is set aside. */
    Map<Path, String> batch(int maxRecords, int maxBytes) throws IOException {
        Map<Path, String> batch = new LinkedHashMap<>();
        long used = 0;
        for (Path file : waiting()) {
            if (batch.size() >= maxRecords || used >= maxBytes) {
                break;
            }
            String text = Disk.read(file);
            try {
                Json.parse(text);
                batch.put(file, text);
                used += text.length();
            } catch (IllegalArgumentException error) {
                setAside(file, "the record is damaged (" + error.getMessage() + ")");
            }
        }
        return batch;
    }

    void remove(Path file) throws IOException {
        Files.deleteIfExists(file);
        Files.deleteIfExists(note(file));
    }

    void setAside(Path file, String cause) throws IOException {
        Disk.write(note(file), cause);
    }

    Map<Path, String> rejected() throws IOException {
        Map<Path, String> causes = new LinkedHashMap<>();
        for (Path file : list("*.json")) {
            if (Files.exists(note(file))) {
                causes.put(file, Disk.read(note(file)));
            }
        }
        return causes;
    }

    void discardRejected() throws IOException {
        for (Path file : rejected().keySet()) {
            remove(file);
        }
    }

    void delete(String pattern) throws IOException {
        for (Path file : list(pattern)) {
            Files.delete(file);
        }
        sync();
    }

    void sync() throws IOException {
        Disk.sync(folder);
    }

    private static Path note(Path file) {
        return file.resolveSibling(file.getFileName() + ".rejected");
    }

    private List<Path> list(String pattern) throws IOException {
        List<Path> files = new ArrayList<>();
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder, pattern)) {
            entries.forEach(files::add);
        }
        Collections.sort(files);
        return files;
    }
}
